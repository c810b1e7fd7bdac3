"""From the options of `gpkit fit --method ode` to an `ODERegressor` and its time series."""

import re
from typing import Any

from gpkit.cli.reading import create_provenance, read_fitted_table, split_lists
from gpkit.cli.terminal import UsageError
from gpkit.dynamics.equations import assign_equations, parse_system
from gpkit.expression.formula import ColumnFinder, Expression
from gpkit.files.messages import quoted
from gpkit.files.time_series import TimeSeries, make_time_series

GROUP_OPTION = "group"  # the key of `Provenance.options` for the column of run labels
_MEMBER_LISTS = ("target", "features", "inputs", "ignore")


def read_time_series(given: dict[str, Any]) -> TimeSeries:
    """The times carry what the model is to remember of the file."""
    table = read_fitted_table(given)
    columns = [str(name) for name in table.columns]
    lists = {key: split_lists(given.get(key, []), columns) for key in _MEMBER_LISTS}
    states, inputs = [*lists["target"], *lists["features"]], lists["inputs"]
    if "equations" in given:
        found_states, found_inputs = _find_equation_columns(given, columns)
        states = states or [name for name in found_states if name not in lists["ignore"]]
        inputs = list(dict.fromkeys([*inputs, *found_inputs]))
    series = make_time_series(
        table, given["time"], states, inputs, lists["ignore"], given.get("group")
    )
    provenance = create_provenance(
        given, table, str(series.times.name), series.encoding, series.units, series.notes
    )
    if series.labels is not None:
        provenance.options[GROUP_OPTION] = str(series.labels.name)
    return series._replace(times=provenance.attached_to(series.times))


def _find_equation_columns(
    given: dict[str, Any], columns: list[str]
) -> tuple[list[str], list[str]]:
    """The columns that have an equation, and the others that the equations read."""
    order, equations = given.get("order", 1), given["equations"]
    if not all(re.search(r"(?<![=<>])=(?!=)", text) for text in equations):
        raise UsageError("""--equation needs a left side, as in "x' = -k*x".""")
    texts, find = assign_equations(equations, [], order), ColumnFinder(columns)
    states = [columns[index] for name in texts if (index := find(name, False)) is not None]
    if not states:
        raise UsageError(f"No column has an equation. Name a state as one of: {', '.join(columns)}")
    names = list(dict.fromkeys([*columns, *texts]))
    system = parse_system(list(texts.values()), names, 1).system
    used = {name for tree in system.list_trees() for name in Expression(tree, names).variables}
    if given["time"] in used and given["time"] != "t":
        raise UsageError(f"Write t for {quoted(given['time'])} in --equation, and give --use-time.")
    return states, [name for name in columns if name in used - {*states, given["time"]}]
