"""The content of an estimator's file, without the estimator."""

from typing import Any


class StoredModel:
    """It has the stored arguments and fitted attributes, and no methods that fit or predict.

    Importing an estimator, and with it scikit-learn and Numba, takes longer than a whole command.
    """

    front_: Any
    functions: Any = None
    loss: Any = None
    units: Any = None
    annotations_: Any = None

    def __init__(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() & {"functions", "loss", "units"}:
            setattr(self, name, parameters[name])
