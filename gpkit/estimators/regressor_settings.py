"""Turn the arguments of a `SymbolicRegressor` into settings for the search."""

from typing import Any

import numpy as np

from gpkit.constraints.custom_operators import split_functions
from gpkit.estimators.prior_knowledge import add_prior_knowledge
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Table
from gpkit.fitting.losses import Loss, create_loss
from gpkit.search.settings import Settings


def create_settings(model: Any, table: Table) -> Settings:
    if callable(model.loss):
        CustomLoss(function=model.loss).check_minimum(table.y[table.weights > 0])
    is_auto = callable(model.loss) or (isinstance(model.loss, str) and model.loss == "auto")
    y = table.y[table.weights > 0]
    loss = Loss() if is_auto else create_loss(str(model.loss), y, model.quantile)
    is_binary = y.min() == 0 and y.max() == 1 and np.isin(y, (0, 1)).all()
    if is_auto and (
        table.has_trials or (is_binary and not table.has_known_errors and not callable(model.loss))
    ):
        loss, is_auto = Loss("binomial"), False
    functions, defined = split_functions(model.functions)
    adapts = is_auto and (not table.has_known_errors or table.x_errors is not None)
    settings = Settings(
        functions,
        model.max_size,
        loss,
        adapts,
        model.n_islands,
        custom_operators=defined,
        uses_standard_models=bool(model.standard_models),
        uses_annealing=True,
    )
    return add_prior_knowledge(settings, table, model)
