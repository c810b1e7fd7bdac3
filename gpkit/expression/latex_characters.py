"""Any character as math-mode LaTeX that amsmath, MathJax and Matplotlib all typeset."""

import re
import unicodedata
from itertools import groupby

from gpkit.expression.names import greek_name

GREEK_COMMANDS = frozenset(
    re.findall(
        r"\w+",
        """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
        upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega""",
    )
)
_SYMBOL_COMMANDS = {
    **{"\\": "backslash", "^": "wedge", "~": "sim", "·": "cdot", "⋅": "cdot", "∙": "cdot"},
    **{"•": "bullet", "×": "times", "÷": "div", "±": "pm", "∓": "mp", "¬": "neg", "∞": "infty"},
    **{"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "≃": "simeq", "∼": "sim", "≡": "equiv"},
    **{"∝": "propto", "∂": "partial", "∇": "nabla", "∆": "Delta", "∑": "Sigma", "∏": "Pi"},
    **{"∫": "int", "→": "rightarrow", "←": "leftarrow", "↔": "leftrightarrow", "↑": "uparrow"},
    **{"↓": "downarrow", "⊙": "odot", "☉": "odot", "⊕": "oplus", "⊥": "perp", "∥": "parallel"},
    **{"⟨": "langle", "⟩": "rangle", "∈": "in", "∠": "angle", "ℏ": "hbar", "ℓ": "ell"},
    **{"†": "dagger", "∅": "emptyset", "⌀": "emptyset", "ς": "varsigma"},
}
_ESCAPES = {
    **{sign: f"\\{sign}" for sign in " $%_{}"},
    **{sign: f"\\text{{{sign}}}" for sign in "-'`\"ßæÆœŒøØłŁıÅå£€¥¢§©®‰–—‘’“”¡¿"},
    **{sign: f"{{\\{command}}}" for sign, command in _SYMBOL_COMMANDS.items()},
    # LaTeX has no commands for the Greek letters that look like Latin ones.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **dict.fromkeys("°º˚", r"{{}^{\circ}}"),
    **dict.fromkeys("⁄∕", "/"),
    **dict.fromkeys("‐‑", r"\text{-}"),
    "&": r"\text{\&}",
    "#": r"\text{\#}",
    **{"¼": r"\frac{1}{4}", "½": r"\frac{1}{2}", "¾": r"\frac{3}{4}"},
    "<": "{<}",
    ">": "{>}",
    "−": "{-}",
    "′": r"{{}^{\prime}}",
    "√": r"\sqrt{\,}",
}
_ACCENTS = {
    **{"\u0300": r"\grave", "\u0301": r"\acute", "\u0302": r"\hat", "\u0303": r"\tilde"},
    **{"\u0304": r"\bar", "\u0305": r"\bar", "\u0306": r"\breve", "\u0307": r"\dot"},
    **{"\u0308": r"\ddot", "\u030a": r"\mathring", "\u030c": r"\check", "\u20d7": r"\vec"},
    **{"\u030b": r"\overset{\prime\prime}", "\u0323": r"\underset{\cdot}"},
    **{"\u0326": r"\underset{,}", "\u0327": r"\underset{,}", "\u0328": r"\underset{\iota}"},
}
_SCRIPT_OPERATORS = {"<super>": "^", "<sub>": "_"}


def escape_text(text: str) -> str:
    """Typeset `text`. A run of superscripts or subscripts, as in `cm⁻¹`, becomes one script."""
    parts: list[str] = []
    for operator, characters in groupby(text, _get_script_operator):
        if operator:
            script = escape_text(unicodedata.normalize("NFKC", "".join(characters)))
            parts.append(f"{{{{}}{operator}{{{script}}}}}")
            continue
        for character in characters:
            if parts and character in _ACCENTS:
                parts[-1] = f"{{{_ACCENTS[character]}{{{parts[-1]}}}}}"
            else:
                parts.append(_escape_character(character))
    return "".join(parts)


def _get_script_operator(character: str) -> str | None:
    tag = unicodedata.decomposition(character).partition(" ")[0]
    return None if character in _ESCAPES else _SCRIPT_OPERATORS.get(tag)


def _escape_character(character: str) -> str:
    if character.isascii() or character in _ESCAPES:
        return _ESCAPES.get(character, character)
    if (greek := greek_name(character)) in GREEK_COMMANDS:
        return f"{{\\{greek}}}"
    decomposed = unicodedata.normalize("NFKD", character)
    script = unicodedata.name(decomposed[0], "").partition(" ")[0]
    is_word_part = unicodedata.category(character)[0] in "LM"
    # LaTeX's default font encoding has the accented letters of Latin Extended-A, without ogonek.
    if "À" <= character <= "ž" and decomposed[-1] in _ACCENTS and decomposed[-1] != "\u0328":
        return f"\\text{{{character}}}"
    if is_word_part and script not in ("LATIN", "GREEK", "COMBINING", "MODIFIER"):
        return f"\\text{{{character}}}"  # only a font package can supply another alphabet
    if decomposed != character:
        return escape_text(decomposed)
    return f"\\text{{[U+{ord(character):04X}]}}"
