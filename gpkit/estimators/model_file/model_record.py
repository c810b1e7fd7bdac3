"""What the files of all kinds of model have in common."""

from typing import Any

from gpkit.estimators.model_file.fields import Names, Record, require
from gpkit.estimators.model_file.parameters import SuppliedFunctions
from gpkit.expression import Expression
from gpkit.fitting.uncertainty import Uncertainty


class ModelRecord(Record):
    kind: str
    formula: str  # for people; the trees are what is loaded
    features: Names

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        """The fields after `kind`, as JSON data."""
        raise NotImplementedError

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        raise NotImplementedError

    @classmethod
    def _list_fields_from(cls, first: str) -> list[str]:
        names = list(cls.model_fields)
        return names[names.index(first) :]

    def _check_columns(self, ranges: Any, provenance: Any) -> None:
        require(ranges.shape[1] == len(self.features), "the ranges do not match the features")
        if provenance.encoding is not None:
            names = [feature["name"] for feature in provenance.encoding]
            require(names == self.features, "the encoding does not match the features")


def export_heading(*formulas: Expression) -> dict[str, Any]:
    return {"formula": "\n".join(map(str, formulas)), "features": list(formulas[0].names)}


def check_uncertainty(uncertainty: Uncertainty | None, formula: Expression) -> None:
    belongs = uncertainty is None or uncertainty.constants == formula.constants
    require(belongs, "a formula's constants differ from those of its uncertainty")
