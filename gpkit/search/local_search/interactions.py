"""Add a product of two or three variables that have no effect alone.

Among many columns, the library holds the products of those in use only.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from gpkit.algebra.normal_form import Form, number, var
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_MIN_COLUMN_COUNT, _ROW_COUNT, _MIN_Z_SCORE = 5, 1024, 4
_SUSPECT_COUNTS = {2: 24, 3: 12}  # of the columns that are combined, by the number of factors


def _standardize_rows(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return np.nan_to_num(centred / centred.std(axis=-1, keepdims=True))


def propose_interactions(context: ProposalContext) -> Iterator[Form]:
    evaluator, algebra = context.evaluator, context.evaluator.algebra
    if len(columns := evaluator.problem.varying_columns) < _MIN_COLUMN_COUNT:
        return
    form, X = (
        evaluator.free_coefficients(context.parent.form),
        evaluator.data.X[:_ROW_COUNT, columns].T,
    )
    weights, residuals = (values[:_ROW_COUNT] for values in evaluator.linearize_residuals(form))
    inputs, errors = evaluator.apply(_standardize_rows, X), _standardize_rows(residuals)
    # A factor of a missing product makes the residuals spread more where it is far from its mean.
    suspects = np.argsort(-evaluator.apply(_standardize_rows, inputs**2) @ errors**2, kind="stable")
    for factor_count, suspect_count in _SUSPECT_COUNTS.items():
        subsets = np.array([*combinations(suspects[:suspect_count], factor_count)])
        products = evaluator.apply(math.prod, [inputs[indices] for indices in subsets.T])
        z_scores = np.abs(products @ errors) / np.sqrt(products**2 @ errors**2)
        if z_scores[best := int(np.nan_to_num(z_scores).argmax())] < _MIN_Z_SCORE:
            continue
        chosen = subsets[best].tolist()
        for offsets in (np.zeros(factor_count), X[chosen].mean(axis=1)):
            values = (X[chosen] - offsets[:, None]).prod(axis=0) * weights
            factors = [
                algebra.add(var(columns[k]), number(-offset or 0))
                for k, offset in zip(chosen, offsets.tolist(), strict=True)
            ]
            coefficient = number(float(values @ residuals / (values @ values)))
            yield algebra.add(form, algebra.mul(*factors, coefficient))
