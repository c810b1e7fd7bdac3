"""From a search's archive to its result: the front, the chosen formula and its alternatives."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpkit.algebra.normal_form import shape_of
from gpkit.algebra.relaxation import relax_form
from gpkit.constraints.interface import UnsatisfiedError
from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.fitting.constant_names import name_parameters
from gpkit.fitting.dataset import Dataset, Table
from gpkit.fitting.front import Front, Member, build_front, measure_members
from gpkit.fitting.losses import Loss
from gpkit.fitting.scoring.correlation import SerialCorrelation
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.outliers import exclude_rows, find_outlying_rows
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.fitting.standard_models.forms import get_standard_form
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.search.finalization.finalists import collect_finalists
from gpkit.search.finalization.long_tables import RANKING_ROW_COUNT, rerank_on_all_rows
from gpkit.search.finalization.posterior import Ranking, compute_loss, rank_finalists
from gpkit.search.finalization.prediction import build_component, build_formula
from gpkit.search.problem import Problem
from gpkit.search.solver.solver import Solver
from gpkit.search.transforms.calibration import calibrate_inputs
from gpkit.search.transforms.logit import LogitLink
from gpkit.trees.nodes import CONSTANT

MAX_ALTERNATIVES, MIN_ALTERNATIVE_PROBABILITY = 10, 0.01
_MAX_COMPONENTS, _MIN_COMPONENT_PROBABILITY = 40, 0.003
_NOISE_NOTES = {
    "proportional": "Errors are proportional to the target, and the fit weighs them so.",
    "mixed": (
        "Errors grow with the target where it is over about {crossover:.2g}, and the fit weighs "
        "them so."
    ),
    "counts": "The target is taken to be a count, whose variance grows with its mean.",
    "binary": "The target is 0 or 1, so the formula gives the probability of a 1.",
    "binomial": "The formula gives the probability of a success in one trial.",
    "heavy-tailed": (
        "Errors have heavy tails, so large ones count less in the fit, but in full in the error "
        "figures."
    ),
    "correlated": (
        "Errors are correlated {where}, so the rows count as less evidence, and intervals are "
        "wider."
    ),
    "input errors": (
        "Errors in the inputs, as given or from their rounding, count where the formula is steep."
    ),
    "smooth": (
        "The residuals are small and smooth, like the bias of a numerical method, so longer "
        "formulas that follow them were not chosen."
    ),
}


@dataclass(frozen=True)
class SearchResult:
    front: Front
    uncertainties: tuple[Uncertainty | None, ...]  # for each member
    outliers: tuple[int, ...]
    inliers: Dataset  # a sample of the other rows
    noise_model: str
    alternatives: tuple[Alternative, ...]  # the most probable first
    components: tuple[PredictiveComponent, ...]  # empty if the loss gives no intervals
    noise_notes: tuple[str, ...] = ()
    group_leverage: float = 0.0  # the mean leverage of a row on the constants of its group


def create_final_problem(solver: Solver, data: Dataset, loss: Loss) -> Problem:
    """The solver's problem on other rows, and over the user's columns."""
    return replace(solver.problem, data=data, loss=loss, restore_columns=np.asarray, origins=0)


def _tidy_exact_fit(ranking: Ranking) -> Ranking:
    """Drop longer rivals, and write 7.55 where 7.550000000000003 is only the fit's rounding."""
    best, exact_loss = ranking.candidates[0], ranking.scorer.exact_loss
    tree = best.tree.copy()
    short = np.array([float(f"{value:.7e}") for value in tree["value"]])
    is_short = (tree["op"] == CONSTANT) & np.isclose(short, tree["value"], 1e-11, 0)
    tree["value"][is_short] = short[is_short]
    if (loss := compute_loss(tree, ranking.problem)) <= max(4 * best.loss, 1e-3 * exact_loss):
        best = best._replace(tree=tree, loss=loss)
    shorter = [
        c for c in ranking.candidates if len(c.tree) < len(best.tree) and c.loss > exact_loss
    ]
    return replace(ranking, candidates=[best, *shorter])


def name_noise_model(ranking: Ranking, table: Table) -> str:
    if ranking.is_smooth or ranking.correlation:
        return "smooth" if ranking.is_smooth else "correlated"
    if ranking.noise.loss.name in ("logistic", "binomial"):
        return "binomial" if table.has_trials else "binary"
    return ranking.noise.get_name(ranking.problem.data.y)


def describe_noise(name: str, ranking: Ranking, table: Table) -> Iterator[str]:
    where = "among rows with equal inputs"
    if isinstance(ranking.correlation, SerialCorrelation):
        where = f"along {table.names[ranking.correlation.column]!r}"
    is_exact = ranking.candidates[0].loss <= ranking.scorer.exact_loss
    if name in _NOISE_NOTES and not is_exact:
        yield _NOISE_NOTES[name].format(crossover=ranking.noise.loss.crossover, where=where)


class _Posterior:
    """Pairs of a form and a noise model. Formulas are built on demand, as that takes a fit."""

    def __init__(self, rankings: list[Ranking], table: Table, subset: Table) -> None:
        self.rankings, self._table, self._subset = rankings, table, subset
        self._formulas: dict[tuple[int, int], Expression | None] = {}
        best_score = min(ranking.candidates[0].score for ranking in rankings)
        pairs = [
            (math.exp(min(best_score - c.score, 0)), c, r) for r in rankings for c in r.candidates
        ]
        pairs.sort(key=lambda pair: -pair[0])
        likely = [
            p
            for p in pairs[:_MAX_COMPONENTS]
            if p[0] > _MIN_COMPONENT_PROBABILITY and self.get_formula(*p[1:])
        ]
        likely = likely or [(1.0, c, r) for _, c, r in pairs if self.get_formula(c, r)][:1]
        total = sum(weight for weight, _, _ in likely)
        self.pairs = [(weight / total, candidate, ranking) for weight, candidate, ranking in likely]

    def get_table(self, candidate: ScoredExpression) -> Table:
        """Only the best formula of a long table is worth a pass over all of its rows."""
        return self._table if candidate is self.rankings[0].candidates[0] else self._subset

    def get_formula(self, candidate: ScoredExpression, ranking: Ranking) -> Expression | None:
        if (key := (id(candidate), id(ranking))) not in self._formulas:
            self._formulas[key] = build_formula(candidate, ranking, self.get_table(candidate))
        return self._formulas[key]

    def get_component(
        self, candidate: ScoredExpression, ranking: Ranking
    ) -> PredictiveComponent | None:
        formula = self.get_formula(candidate, ranking)
        table = self.get_table(candidate)
        return build_component(formula, candidate, ranking, table) if formula else None

    def list_forms(self) -> list[tuple[float, ScoredExpression, Ranking]]:
        """Each form with its total probability, and its likeliest noise model; the best first."""
        totals: dict[int, float] = defaultdict(float)
        likeliest: dict[int, tuple[ScoredExpression, Ranking]] = {}
        for probability, candidate, ranking in self.pairs:
            # Rounding a coefficient does not make another form.
            shape = shape_of(relax_form(ranking.problem.algebra, candidate.form))
            totals[shape] += probability
            likeliest.setdefault(shape, (candidate, ranking))
        return sorted(
            ((min(totals[s], 1), *likeliest[s]) for s in totals), key=lambda form: -form[0]
        )


def _name_member(member: Member, candidate: ScoredExpression, table: Table) -> Member:
    """Give a standard model its usual parameters, unless a later step has changed its form."""
    if (name := candidate.model_name) is None:
        return member
    indices, tree = get_standard_form(name).parameter_map.indices.tolist(), member.expression.tree
    constants = member.expression.constants
    is_intact = tree["op"].tolist() == candidate.tree["op"].tolist() and all(
        value == constants[indices.index(index)]
        for value, index in zip(constants, indices, strict=True)
    )
    if not is_intact:
        return member
    names = name_parameters(indices, table.names, [*STANDARD_MODELS[name].parameters])
    return replace(member, model_name=name, constant_names=names)


def _build_result(
    posterior: _Posterior, table: Table, sample: Dataset, outliers: tuple[int, ...]
) -> SearchResult:
    forms = posterior.list_forms()
    _, chosen, ranking = forms[0]
    loss = Loss("binomial") if ranking.problem.link is LogitLink.invert else ranking.noise.loss
    by_size: dict[int, ScoredExpression] = {}
    for candidate in ranking.candidates:
        by_size.setdefault(len(candidate.tree), candidate)
    candidates = [
        chosen,
        *(
            c
            for c in by_size.values()
            if c is not chosen
            and not any(o.loss <= c.loss and len(o.tree) < len(c.tree) for o in by_size.values())
        ),
    ]
    built = [(c, formula) for c in candidates if (formula := posterior.get_formula(c, ranking))]
    members = measure_members([formula for _, formula in built], table, loss)
    members = [_name_member(m, c, table) for m, (c, _) in zip(members, built, strict=True)]
    sources = {id(member): candidate for member, (candidate, _) in zip(members, built, strict=True)}
    members = [member for member in members if member.loss < math.inf]
    front = build_front(members[0], members[1:], loss)
    own_components = [posterior.get_component(sources[id(member)], ranking) for member in front]
    components = [
        replace(component, probability=probability)
        for probability, c, r in posterior.pairs
        if (
            component := own_components[front.chosen]
            if c is chosen and r is ranking
            else posterior.get_component(c, r)
        )
    ]
    alternatives = [
        Alternative(formula, probability)
        for probability, c, r in forms[:MAX_ALTERNATIVES]
        if (formula := posterior.get_formula(c, r))
        and (c is chosen or probability >= MIN_ALTERNATIVE_PROBABILITY)
    ]
    uncertainties = tuple(
        component.uncertainty if component else None for component in own_components
    )
    name = name_noise_model(ranking, table)
    notes = tuple(describe_noise(name, ranking, table))
    return SearchResult(
        front, uncertainties, outliers, sample, name, tuple(alternatives), tuple(components), notes
    )


def finalize_front(solver: Solver, table: Table, refinement_deadline: float) -> SearchResult:
    noise = solver.noise if solver.is_exact else solver.infer_noise_model(solver.evaluator.fork())
    finalists, outliers = collect_finalists(solver), np.empty(0, np.intp)
    if noise.outliers:
        best = solver.problem.restore_columns(solver.archive.best.tree)
        noise, known = (
            replace(noise, outliers=()),
            solver.problem.data.select_rows(list(noise.outliers)),
        )
        outliers = find_outlying_rows(
            best, noise.apply(table), noise.loss, known, len(solver.problem.data)
        )
        table = exclude_rows(table, outliers)
    sample, row_count = table.sample_rows(RANKING_ROW_COUNT), int(np.count_nonzero(table.weights))
    to_search_target = (
        LogitLink.apply if solver.problem.link is LogitLink.invert else lambda data: data
    )
    problem, subset = (
        create_final_problem(solver, to_search_target(calibrate_inputs(sample)), noise.loss),
        table,
    )
    rankings = rank_finalists(finalists, problem, noise, solver.infers_noise)
    first = rankings[0]  # under another noise model than the search's, an exact fit is not tested
    if (
        first.noise == noise
        and first.candidates
        and first.candidates[0].loss <= first.scorer.exact_loss
    ):
        rankings = [_tidy_exact_fit(first)]
    if row_count > RANKING_ROW_COUNT and rankings[0].candidates:
        deadline = -math.inf if solver.has_template else refinement_deadline
        rankings = [rerank_on_all_rows(rankings[0], to_search_target(table), deadline)]
        weights = sample.weights * (
            table.weights.sum() / row_count
        )  # sampling scaled their mean to 1
        subset = replace(table, X=sample.X, y=sample.y, weights=weights, x_errors=sample.x_errors)
    if not (rankings[0].candidates and (posterior := _Posterior(rankings, table, subset)).pairs):
        raise UnsatisfiedError(
            "No formula was found that keeps to all that was asked. Check that it can hold "
            "together, with these functions and this max_size, or search for longer."
        )
    return _build_result(posterior, table, sample, tuple(outliers.tolist()))
