"""Typeset a formula as MathML, which browsers draw with no script and no download."""

import re
from collections.abc import Collection
from xml.etree import ElementTree

from markupsafe import Markup, escape

from gpkit.expression import Expression
from gpkit.expression.equations import Equation
from gpkit.expression.infix import COMPARISONS, Digits, Level, Piece, ReadingPrinter
from gpkit.expression.names import printable

_MAX_TYPESET_NODES = 150  # browsers flatten elements that nest over 512 deep
_SIGNS = {"<": "&lt;", "<=": "≤", ">": "&gt;", ">=": "≥", "==": "="}
_FUNCTIONS = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_THIN_SPACE = '<mspace width="0.17em"></mspace>'


def typeset(
    formula: Expression,
    digits: Digits = 4,
    target: str | None = None,
    room: float = 70,
    order: int = 0,
    parameters: Collection[str] = (),
) -> Markup:
    """Lines break between the terms of a sum, and the type shrinks until the widest term fits.

    Chromium breaks no line inside a term, so one over `room` ems wide makes it plain text instead.
    `order` and `parameters` are as in `Equation`.
    """
    if formula.size <= _MAX_TYPESET_NODES:
        terms = _format_terms(
            formula, digits, parameters, "" if target is None else _typeset_left(target, order)
        )
        if (width := max(map(_width, terms))) <= room:
            lines = "<wbr>".join(f'<math displaystyle="true">{term}</math>' for term in terms)
            return Markup(f'<span class="fitted" style="--ems: {width:.1f}">{lines}</span>')
    start = "" if target is None else f"{target}{"'" * order} = "
    return Markup("<code>{}{}</code>").format(start, formula.format(digits))


def typeset_equation(equation: Equation, room: float = 70, has_left: bool = True) -> Markup:
    """Typeset an equation, or only its right side, with the digits of that side."""
    left, right, order, parameters = equation
    return typeset(
        right, right.resolve_digits(), left if has_left else None, room, order, parameters
    )


def typeset_name(name: str) -> Markup:
    return Markup(f"<math>{_name(name)}</math>")


def _typeset_left(target: str, order: int) -> str:
    if not order:
        return f"{_name(target)}<mo>=</mo>"
    d, t = '<mi mathvariant="normal">d</mi>', "<mi>t</mi>"
    above, below = (f"<msup>{s}<mn>{order}</mn></msup>" if order > 1 else s for s in (d, t))
    above += _THIN_SPACE * (len(target) > 1) + _name(target)
    return f"<mfrac><mrow>{above}</mrow><mrow>{d}{below}</mrow></mfrac><mo>=</mo>"


def _format_terms(
    formula: Expression, digits: Digits, parameters: Collection[str], start: str
) -> list[str]:
    printer = _MathPrinter(formula.names)
    printer.parameter_indices = {k for k, name in enumerate(formula.names) if name in parameters}
    first, *rest = re.split(r"(?= [+-] )", printer.print(formula.tree, digits))
    return [_row(term) for term in (start + first, *rest)]


def _width(markup: str) -> float:
    """An estimate, in ems."""
    widths: dict[ElementTree.Element, float] = {}
    for element in reversed(list(ElementTree.fromstring(markup).iter())):
        parts, text = [widths[child] for child in element], element.text or ""
        if element.tag == "mfrac":
            widths[element] = max(parts) + 0.3
        elif element.tag in ("msup", "msub"):
            widths[element] = parts[0] + 0.75 * parts[1]
        elif element.tag == "mo":
            widths[element] = 0.6 if text in "()[]|,⋅" else 1.3
        else:
            padding = {"msqrt": 1, "mspace": 0.17}.get(element.tag, 0)
            widths[element] = sum(parts) + padding + 0.55 * len(text)
    return max(widths.values())


def _name(name: str) -> str:
    if match := re.fullmatch(r"([^\W\d_])([0-9]+)", name):
        return f"<msub><mi>{match[1]}</mi><mn>{match[2]}</mn></msub>"
    if re.fullmatch(r"[\d\W]*", name):  # it would pass for a number or a sign
        name = f"‘{name}’"
    # As references, a name's own signs cannot be taken for those that `_row` marks up.
    text = str(escape(printable(name))).replace("+", "&#43;").replace("-", "&#45;")
    return f"<mi>{text}</mi>"


def _row(text: str) -> str:
    """Group pieces, and mark up the bare signs and the bare 1 that the base printer writes."""
    text = text.replace(" + ", '<mo form="infix">+</mo>').replace(" - ", '<mo form="infix">−</mo>')
    text = text.replace("-", '<mo form="prefix">−</mo>')
    return "<mn>1</mn>" if text == "1" else f"<mrow>{text}</mrow>"


def _fenced(opening: str, text: str, closing: str) -> str:
    # Chromium leaves room for the widest size of a bracket that may stretch.
    sign = "<mo>" if "<mfrac>" in text else '<mo stretchy="false">'
    return f"<mrow>{sign}{opening}</mo>{_row(text)}{sign}{closing}</mo></mrow>"


class _MathPrinter(ReadingPrinter):
    pi = "<mi>π</mi>"

    def variable(self, index: int) -> Piece:
        name = self.names[index]
        return Piece(_name(name), Level.ATOM if name.isidentifier() else Level.POWER)

    def number(self, text: str) -> Piece:
        digits, _, power = text.partition("e")
        markup = f"<mn>{digits.removesuffix('.0').replace('inf', '∞')}</mn>"
        if not power:
            return Piece(markup, is_number=True)
        ten = f"<msup><mn>10</mn><mn>{str(int(power)).replace('-', '−')}</mn></msup>"
        return Piece(ten if digits == "1" else f"{markup}<mo>×</mo>{ten}", Level.POWER, True)

    def bracket(self, text: str) -> str:
        return _fenced("(", text, ")")

    def times(self, factors: list[str]) -> str:
        text = factors[0]
        for factor in factors[1:]:
            starts_with_digit = re.match(r"(<m(row|sup)>)*<mn>", factor)
            # Side by side, two words would read as one name.
            joins_words = re.search(r"[^>]{2}</mi>$", text) or re.match(
                r"(<m(row|sup)>)*<mi>[^<]{2,}</mi>(?!<mrow><mo[^>]*>\()", factor
            )
            text += ("<mo>⋅</mo>" if starts_with_digit or joins_words else _THIN_SPACE) + factor
        return text

    def fraction(self, above: Piece, below: Piece) -> Piece:
        return Piece(f"<mfrac>{_row(above.text)}{_row(below.text)}</mfrac>", Level.POWER)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        parts = _row(self.wrap(base, Level.ATOM)) + _row(exponent.text)
        return Piece(f"<msup>{parts}</msup>", Level.POWER)

    def compare(self, name: str, left: Piece, right: Piece) -> Piece:
        test = f"{left.text}<mo>{_SIGNS[COMPARISONS[name]]}</mo>{right.text}"
        return Piece(_fenced("[", test, "]"))

    def call(self, name: str, arguments: list[Piece]) -> Piece:
        inside = "<mo>,</mo>".join(piece.text for piece in arguments)
        if name == "sqrt":
            return Piece(f"<msqrt>{_row(inside)}</msqrt>", Level.POWER)
        if name == "abs":
            return Piece(_fenced("|", inside, "|"))
        return Piece(f"<mi>{_FUNCTIONS.get(name, name)}</mi>{self.bracket(inside)}")
