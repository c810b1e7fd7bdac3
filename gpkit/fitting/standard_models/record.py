"""What the table holds about one standard model."""

from dataclasses import dataclass, field

# A condition on the parameters, and a change of them that leaves the curve as it is.
Symmetry = tuple[str, dict[str, str]]


@dataclass(frozen=True)
class StandardModel:
    """A named curve family: its formula in x, and the meaning of each parameter."""

    name: str
    category: str
    formula: str  # in x
    parameters: dict[str, str]  # the meaning of each
    # The distribution of starting values, a key of `starts.DISTRIBUTIONS`, for each parameter
    # that does not act linearly. It also says whether the parameter is positive.
    start_hints: dict[str, str] = field(default_factory=dict, repr=False)
    # Applied in order, wherever the condition holds, they give the conventional parameters.
    symmetries: tuple[Symmetry, ...] = field(default=(), repr=False)
    equivalent_to: str | None = None  # the model with the same curves, whose name they are given
