"""The record that describes the file of each kind of model.

To store another fitted attribute, give its record a field of that name, without the last
underscore, and with a default, so that older files still load. To store another estimator, add a
record to `RECORDS`, and its class to `storage.py`.
"""

from gpkit.estimators.model_file.estimator_records import (
    ClassicRecord,
    ClassifierRecord,
    FormulaSetRecord,
    SeveralTargetsRecord,
    SymbolicRecord,
)
from gpkit.estimators.model_file.formula_records import (
    FormulaRecord,
    GroupedTableFormulaRecord,
    TableFormulaRecord,
)
from gpkit.estimators.model_file.model_record import ModelRecord
from gpkit.estimators.model_file.ode_record import ODERecord

# By the name of the model's class.
RECORDS: dict[str, type[ModelRecord]] = {
    "SymbolicRegressor": SymbolicRecord,
    "SeveralTargets": SeveralTargetsRecord,  # a SymbolicRegressor that was fitted to a 2-D y
    "ClassicRegressor": ClassicRecord,
    "SymbolicClassifier": ClassifierRecord,
    "SymbolicTransformer": FormulaSetRecord,
    "FormulaFit": FormulaRecord,
    "TableFormula": TableFormulaRecord,
    "GroupedTableFormula": GroupedTableFormulaRecord,
    "ODERegressor": ODERecord,
}
