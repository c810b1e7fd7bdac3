"""`fit_formula`: fit the parameters of a formula that the user writes down."""

lazy from gpkit.fitting.given_form.api import fit_formula
lazy from gpkit.fitting.given_form.grouped_result import GroupedFormulaFit
lazy from gpkit.fitting.given_form.parsing import MAX_PARAMETERS
lazy from gpkit.fitting.given_form.result import FormulaFit

__all__ = ["MAX_PARAMETERS", "FormulaFit", "GroupedFormulaFit", "fit_formula"]
