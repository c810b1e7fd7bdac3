"""What the user asks of the search."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpkit.constraints.interface import ConstraintSet
from gpkit.constraints.template import Template
from gpkit.constraints.units.constraint import UnitConstraint
from gpkit.constraints.units.dimensionless import DimensionlessGroups
from gpkit.evolve.stopping import whole_number
from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.operators.table import opcodes
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree

MAX_SIZE_LIMIT = 200
SOLVER_SHARES = 4  # the solver does as much work as this many islands
DEFAULT_ISLAND_COUNT, _MAX_ISLAND_COUNT = 4, 1024


@dataclass(frozen=True)
class Settings:
    functions: Sequence[str]
    max_size: int
    loss: Loss
    infers_noise: bool = False  # whether the search may change the loss and exclude rows
    n_islands: int = DEFAULT_ISLAND_COUNT
    constraints: ConstraintSet = field(default_factory=ConstraintSet)
    custom_operators: tuple[Expression, ...] = ()
    guesses: tuple[Tree, ...] = ()
    template: Template | None = None
    dimensionless_groups: DimensionlessGroups | None = None
    digest: str | None = None  # of the arguments behind the last five; a checkpoint must match it
    uses_standard_models: bool = False
    uses_annealing: bool = False  # it finds exact laws, and does little for a search for features

    def __post_init__(self) -> None:
        if not opcodes(self.functions):
            raise ValueError("functions must name at least one operator")
        object.__setattr__(self, "functions", tuple(self.functions))
        for name, limit in (("max_size", MAX_SIZE_LIMIT), ("n_islands", _MAX_ISLAND_COUNT)):
            if (value := whole_number(name, getattr(self, name))) > limit:
                raise ValueError(f"{name} can be at most {limit}, not {value}")
            object.__setattr__(self, name, value)

    @property
    def share_count(self) -> int:
        """Work is divided into equal shares: one for each island, and the rest for the solver."""
        return SOLVER_SHARES + self.n_islands

    @property
    def fixes_form(self) -> bool:
        """Whether the user has described the formula for the target itself."""
        return bool(self.template or self.guesses or self.dimensionless_groups)

    def create_problem(self, data: Dataset) -> Problem:
        has_units = any(isinstance(member, UnitConstraint) for member in self.constraints.members)
        operators = self.custom_operators
        return Problem(
            data,
            self.loss,
            self.functions,
            self.max_size,
            self.constraints,
            operators,
            has_units=has_units,
            uses_standard_models=self.uses_standard_models and not self.template,
        )
