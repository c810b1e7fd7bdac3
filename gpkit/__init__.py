"""Symbolic regression and genetic programming."""

# Names load on first use, so that `gpkit --help` does not wait for Numba or scikit-learn.
lazy import gpkit.ga as ga
lazy import gpkit.gp as gp
lazy from gpkit.estimators.classic import ClassicRegressor
lazy from gpkit.estimators.classifier import SymbolicClassifier
lazy from gpkit.estimators.feature_selector import GeneticFeatureSelector
lazy from gpkit.estimators.ode import ODERegressor
lazy from gpkit.estimators.regressor import SymbolicRegressor
lazy from gpkit.estimators.search_cv import GeneticSearchCV
lazy from gpkit.estimators.storage import load
lazy from gpkit.estimators.transformer import SymbolicTransformer
lazy from gpkit.expression import Expression
lazy from gpkit.files.tables import read_table
lazy from gpkit.fitting.comparison import compare_formulas
lazy from gpkit.fitting.given_form import fit_formula
lazy from gpkit.fitting.standard_models import STANDARD_MODELS
lazy from gpkit.operators.table import DEFAULT_FUNCTIONS

__all__ = [
    "DEFAULT_FUNCTIONS",
    "STANDARD_MODELS",
    "ClassicRegressor",
    "Expression",
    "GeneticFeatureSelector",
    "GeneticSearchCV",
    "ODERegressor",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "SymbolicTransformer",
    "compare_formulas",
    "fit_formula",
    "ga",
    "gp",
    "load",
    "read_table",
]
