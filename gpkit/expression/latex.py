"""LaTeX for math mode, in the subset that amsmath, MathJax and Matplotlib all typeset."""

import re

from gpkit.expression.infix import COMPARISONS, Level, Piece, ReadingPrinter
from gpkit.expression.latex_characters import GREEK_COMMANDS, escape_text
from gpkit.expression.names import printable

_FUNCTIONS = {
    **{name: f"\\{name}" for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"\\arc{name}" for name in ("sin", "cos", "tan")},
    **{"log": r"\ln", "min": r"\min", "max": r"\max"},
}
_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "="}


def _word(text: str) -> str:
    if text in GREEK_COMMANDS:
        return f"\\{text}"
    letters = escape_text(printable(text))
    return letters if len(text) == 1 and text.isalnum() else f"\\mathrm{{{letters}}}"


def latex_name(name: str) -> str:
    """A column's name as a symbol. Whatever it holds is typeset, never obeyed."""
    if name == "pi":
        return r"\mathrm{pi}"
    if re.fullmatch(r"[\d\W]*", name):  # it would pass for a number or a sign
        return _word(f"'{name}'")
    match = re.fullmatch(r"([^\W\d_]+)(?:([0-9]+)|_([^\W_]+))", name)
    if match and (len(match[1]) == 1 or match[1] in GREEK_COMMANDS):
        return f"{_word(match[1])}_{{{match[2] or _word(match[3])}}}"
    return _word(name)


class LatexPrinter(ReadingPrinter):
    pi = r"\pi"

    def variable(self, index: int) -> Piece:
        name = self.names[index]
        return Piece(latex_name(name), Level.ATOM if name.isidentifier() else Level.POWER)

    def number(self, text: str) -> Piece:
        if text in ("inf", "nan"):
            return Piece(r"\infty" if text == "inf" else r"\mathrm{NaN}")
        mantissa, _, exponent = text.partition("e")
        if not exponent:
            return super().number(text.removesuffix(".0"))
        scale = f"10^{{{int(exponent)}}}"
        return Piece(scale if mantissa == "1" else f"{mantissa} \\times {scale}", Level.POWER, True)

    def bracket(self, text: str) -> str:
        return f"\\left({text}\\right)"

    def times(self, factors: list[str]) -> str:
        rest = (rf" \cdot {f}" if f[0].isdigit() else rf" \, {f}" for f in factors[1:])
        return factors[0] + "".join(rest)

    def fraction(self, above: Piece, below: Piece) -> Piece:
        return Piece(f"\\frac{{{above.text}}}{{{below.text}}}", Level.POWER)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.wrap(base, Level.ATOM)}^{{{exponent.text}}}", Level.POWER)

    def compare(self, name: str, left: Piece, right: Piece) -> Piece:
        sign = _SIGNS.get(COMPARISONS[name], COMPARISONS[name])
        return Piece(f"\\left[{left.text} {sign} {right.text}\\right]")  # Iverson's bracket

    def call(self, name: str, arguments: list[Piece]) -> Piece:
        inside = ", ".join(piece.text for piece in arguments)
        if name == "sqrt":
            return Piece(f"\\sqrt{{{inside}}}", Level.POWER)
        if name == "abs":
            return Piece(f"\\left|{inside}\\right|")
        return Piece(_FUNCTIONS.get(name, _word(name)) + self.bracket(inside))
