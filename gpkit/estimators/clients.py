"""Estimators with a `client`, which is a live connection and cannot be copied."""

from copy import copy
from typing import Any, Self

from sklearn.base import BaseEstimator


class WithClient(BaseEstimator):
    """A clone shares the client. A pickle keeps it only if it is an address."""

    client: Any

    def __sklearn_clone__(self) -> Self:
        # `copy` leaves the client out, as it goes through `__getstate__`.
        return BaseEstimator.__sklearn_clone__(copy(self)).set_params(client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        address = self.client if isinstance(self.client, str) else None
        return {**super().__getstate__(), "client": address}
