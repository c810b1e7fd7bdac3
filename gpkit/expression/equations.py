"""Whole equations, and formulas whose constants are written by name."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpkit.expression.formula import AutoDigits, Expression
from gpkit.expression.infix import ReadingPrinter
from gpkit.expression.names import quoted
from gpkit.trees.nodes import CONSTANT, Node, function, tree_of, variable
lazy from gpkit.expression.latex import LatexPrinter, latex_name


class Equation(NamedTuple):
    left: str
    right: Expression
    order: int = 0  # of the time derivative of `left`
    parameters: Collection[str] = ()  # the variables that stand for constants

    def format(self, digits: AutoDigits = "auto") -> str:
        right = self._print_equation(ReadingPrinter([*map(quoted, self.right.names)]), digits)
        return f"{self.format_left()} = {right}"

    def format_left(self) -> str:
        return quoted(self.left) + "'" * self.order

    def format_latex(self, digits: AutoDigits = "auto", separator: str = "=") -> str:
        left, power = latex_name(self.left), "^{2}" * (self.order == 2)
        if self.order:
            left = rf"\frac{{\mathrm{{d}}{power}\,{left}}}{{\mathrm{{d}}t{power}}}"
        return f"{left} {separator} {self._print_equation(LatexPrinter(self.right.names), digits)}"

    def _print_equation(self, printer: ReadingPrinter, digits: AutoDigits) -> str:
        names = self.right.names
        printer.parameter_indices = {k for k, name in enumerate(names) if name in self.parameters}
        return printer.print(self.right.tree, self.right.resolve_digits(digits))


def format_latex_system(equations: Sequence[Equation], digits: AutoDigits = "auto") -> str:
    """LaTeX for math mode. Several equations need amsmath's `aligned`."""
    if len(equations) == 1:
        return equations[0].format_latex(digits)
    rows = " \\\\\n".join(equation.format_latex(digits, "&=") for equation in equations)
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


def format_latex_display(equations: Sequence[Equation]) -> str:
    """The `text/latex` output for Jupyter."""
    return rf"$\displaystyle {format_latex_system(equations)}$"


def name_equation_constants(
    equation: Equation, constant_names: Sequence[str], values: Mapping[str, float]
) -> Equation:
    """Replace each constant by a variable, after the inputs and in the order of `values`.

    A constant may be the negative of the value of its name.
    """
    formula, parameters = equation.right, list(values)
    names, nodes = iter(constant_names), list[Node]()
    for node in formula.tree.tolist():
        if node[0] != CONSTANT:
            nodes.append(node)
            continue
        name = next(names)
        nodes.append(variable(len(formula.names) + parameters.index(name)))
        if node[3] * values[name] < 0:
            nodes.append(function("neg"))
    inputs: list[str] = []
    for name in formula.names:  # a standard model's parameter may have the name of a column
        while name in values or name in inputs:
            name += "_"
        inputs.append(name)
    right = Expression(tree_of(nodes), [*inputs, *parameters])
    return equation._replace(right=right, parameters=parameters)
