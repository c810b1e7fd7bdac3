"""A system as a Python module for `scipy.integrate.solve_ivp`."""

import json
from collections.abc import Sequence

from gpkit.expression import Expression

_BLOCK_SEPARATOR = "\n\n\n"


def export_system(rates: Sequence[Expression], input_count: int) -> str:
    """`rates` has an expression for each state, over the states, the inputs and perhaps time.

    Names reach the source only as the identifiers of `Expression.export`, and as JSON in comments.
    """
    names, state_count = rates[0].names, len(rates)
    arguments = [f"state[{k}]" for k in range(state_count)]
    arguments += [*(f"input_values[{k}]" for k in range(input_count)), "t"]
    imports, helpers, functions, calls = set[str](), dict[str, None](), [], []
    for index, rate in enumerate(rates):
        header, *blocks, function = rate.export("python").split(_BLOCK_SEPARATOR)
        imports.update(filter(None, header.splitlines()))
        helpers |= dict.fromkeys(blocks)
        functions.append(function.replace("def formula(", f"def _rate_{index}(", 1))
        used = ", ".join(arguments[names.index(name)] for name in rate.variables)
        calls.append(f"        _rate_{index}({used}),")
    lines = [f"def rhs(t, state{', inputs' * bool(input_count)}):"]
    lines += [
        f"    # {argument} is {json.dumps(name)}"
        for argument, name in zip(arguments, names, strict=False)
    ]
    lines += ["    input_values = np.atleast_1d(inputs(t))"] * bool(input_count)
    lines += ["    return np.array([", *calls, "    ])"]
    return _BLOCK_SEPARATOR.join(
        ["\n".join(sorted(imports)), *helpers, *functions, "\n".join(lines)]
    )
