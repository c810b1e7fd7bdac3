"""The interface of a source of candidates. `registry.py` lists the implementations."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.evaluator import SCREENING_ROW_COUNT, Evaluator
from gpkit.search.library.features import FeatureLibrary
from gpkit.trees.nodes import variables_of

_MAX_ACTIVE_COLUMNS = 9  # beyond this, only the parent's own variables get free exponents


class Effort(NamedTuple):
    penalty: float = 0.03  # the gain in log error that a unit of complexity must bring
    beam_width: int = 8
    row_count: int = SCREENING_ROW_COUNT


@dataclass(frozen=True)
class ProposalContext:
    evaluator: Evaluator
    parent: ScoredExpression  # to improve on; for a generator the best constant, and else the best
    rng: np.random.Generator
    get_library: Callable[[], FeatureLibrary]  # builds it on first use
    effort: Effort = Effort()  # noqa: RUF009
    known_shapes: Container[int] = ()  # of the archive's entries; a worker is told of none

    def list_active_columns(self) -> list[int]:
        """The columns that good formulas use."""
        if len(favoured := self.get_library().favoured_columns) <= _MAX_ACTIVE_COLUMNS:
            return favoured
        return variables_of(self.evaluator.build_tree(self.parent.form))


class Role(Enum):
    """When the solver calls a proposer."""

    INITIAL = auto()  # once, on any budget
    ENUMERATION = auto()  # once for each noise model; all of its candidates are fitted and kept
    GENERATOR = auto()  # in turn, and again with more effort
    LOCAL_SEARCH = auto()  # on an entry of the archive, for its share of the time
    POLISHING = auto()  # on the best formulas; its candidates skip the screening
    CUSTOM_OPERATOR = auto()  # if the user defined operators


@dataclass(frozen=True)
class Proposer:
    name: str  # variants may share one, except in local search
    role: Role
    propose: Callable[[ProposalContext], Iterator[Form]]
    time_share: float = 1  # in local search
    needs_all_rows: bool = False  # in polishing: whether its candidates differ only slightly
