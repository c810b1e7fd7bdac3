"""Epsilon-lexicase selection, which favours specialists: those best on some of the cases."""

import numpy as np

from gpkit._jit import kernel


def lexicase(
    errors: np.ndarray,
    count: int,
    rng: np.random.Generator,
    epsilon: float | None = None,
    tie_costs: np.ndarray | None = None,
) -> np.ndarray:
    """Select by `errors`, which has a row for each individual and a column for each case.

    Each draw goes through the cases in random order, and keeps those within `epsilon` of the best
    still in the running. None means each case's median absolute deviation. Of those left at the
    end, one with the lowest of `tie_costs` wins. NaN is worst.
    """
    errors = np.where(np.isnan(errors), np.inf, errors).astype(float, order="C")
    if errors.ndim != 2 or not errors.size:
        raise ValueError("lexicase needs an error for each individual on each case")
    if epsilon is not None and not 0 <= epsilon < np.inf:
        raise ValueError(f"epsilon must be finite and not negative, not {epsilon!r}")
    slack = _deviations(errors) if epsilon is None else np.full(errors.shape[1], float(epsilon))
    ties = np.zeros(len(errors)) if tie_costs is None else np.array(tie_costs, dtype=float)
    # No case can part equal rows, so they run as one; apart, they would drag a draw through all.
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in errors])
    by_case = np.ascontiguousarray(errors[np.unique(kind, return_index=True)[1]].T)
    winners = np.empty(count, np.intp)
    _draw(by_case, slack, kind, np.nan_to_num(ties, nan=np.inf), rng, winners)
    return winners


def _deviations(errors: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        by_case = errors.T.copy()
        distances = np.abs(by_case - _medians(by_case)[:, None])
        return np.nan_to_num(_medians(distances), posinf=0.0)


def _medians(rows: np.ndarray) -> np.ndarray:
    """Sorts the rows in place, which is several times faster than `np.median`."""
    rows.sort()
    last = rows.shape[1] - 1
    middle = (rows[:, last // 2] + rows[:, (last + 1) // 2]) / 2
    return np.where(np.isnan(rows[:, last]), np.nan, middle)


@kernel
def _draw(
    by_case: np.ndarray,
    slack: np.ndarray,
    kind: np.ndarray,
    ties: np.ndarray,
    rng: np.random.Generator,
    winners: np.ndarray,
) -> None:
    cases, kinds = by_case.shape
    order, pool, survived = np.arange(cases), np.arange(kinds), np.full(kinds, -1)
    for draw in range(len(winners)):
        left = kinds
        for turn in range(cases):
            if left == 1:
                break
            other = turn + int(rng.random() * (cases - turn))
            order[turn], order[other] = order[other], order[turn]
            errors, best, kept = by_case[order[turn]], np.inf, 0
            for k in range(left):
                best = min(best, errors[pool[k]])
            for k in range(left):
                if errors[pool[k]] <= best + slack[order[turn]]:
                    pool[k], pool[kept] = pool[kept], pool[k]
                    kept += 1
            left = kept
        for k in range(left):
            survived[pool[k]] = draw
        lowest, equals = np.inf, 0
        for individual in range(len(kind)):
            if survived[kind[individual]] == draw and ties[individual] <= lowest:
                equals = equals + 1 if ties[individual] == lowest else 1
                lowest = ties[individual]
                if rng.random() * equals < 1:
                    winners[draw] = individual
