"""Read unit text as scientists write it, where Pint would read something else."""

import re
from typing import Any

lazy from pint.util import string_preprocessor

_REWRITES = (
    (r"\s+per\s+", "/"),
    (r"℃", "degC"),
    (r"℉", "degF"),
    (r"(?:\b(?i:deg(?:rees?)?)\.?|[°º˚])\s*(?i:([CFK])(?:elsius|ahrenheit|elvin)?)(?![A-Za-z_])",
     lambda match: f"deg{match[1].upper()}"),
    (r"\b(?:mol|wt|vol|at)\.?\s*%", "%"),
    # A logarithm is a pure number, whatever its reference level.
    (r"\b(?:pH|pOH|pKa|dB[A-Za-zµμ]{0,3})(?![A-Za-z_])", "dimensionless"),
    (r"(?<=[^\W\d_])(-?\d)\b", r"**\1"),  # as in m s-1
)  # fmt: skip
# A factor is a name or a parenthesis, with any exponent.
_FACTOR = r"(?:[^\s*/^()·⋅×]+|\([^()]*\))(?:\s*(?:\*\*|\^)\s*(?:-?[\d.]+|\([^()]*\)))?"
_IMPLICIT_DENOMINATOR = re.compile(rf"/\s*({_FACTOR}(?:[\s·⋅]+{_FACTOR})+)")
_PRODUCT_AFTER_DIVISION = re.compile(rf"/\s*(?>{_FACTOR})\s*(?:\*(?!\*)|×)")
_INVERSE_MILLISECOND = re.compile(r"(?<![\w])ms\*\*\(?-")
_TEMPERATURE_NAME = re.compile(r"(?i:temp)|^T(?![a-z])")

# Pint defines these, but in a table they often mean something else: AU is also absorbance or
# arbitrary units, bp base pairs, ct a count, and decade ten years.
_AMBIGUOUS_SYMBOLS = {
    *("AU", "au", "b", "bp", "ct", "decade", "gr", "k", "mil", "Np", "octave", "pt", "R", "rd"),
}
# Pint joins any prefix to any unit, which makes RH a ronnahenry and ppt a picopint.
_SCALED_UNITS = {
    *("ampere", "ampere_hour", "bar", "becquerel", "bit", "byte", "calorie", "candela", "coulomb"),
    *("curie", "dalton", "electron_volt", "farad", "gram", "gray", "henry", "hertz", "joule"),
    *("katal", "kelvin", "liter", "lumen", "lux", "meter", "molar", "mole", "newton", "ohm"),
    *("parsec", "pascal", "radian", "rem", "second", "siemens", "sievert", "steradian", "tesla"),
    *("torr", "volt", "volt_ampere", "watt", "watt_hour", "weber"),
}
_COMMON_PREFIXES = {"femto", "pico", "nano", "micro", "milli", "kilo", "mega", "giga", "tera"}
_OTHER_SCALED_SYMBOLS = {
    *("cm", "dm", "cL", "cl", "dL", "dl", "hL", "hl", "hPa", "dbar", "dS", "cP", "cSt", "cGy"),
    *("daN", "mG", "kG", "mGal", "mD", "mU", "kU", "kOe", "mas", "µas", "mJy", "kbps", "Mbps"),
    *("Gbps", "ka", "Ma", "Ga", "kyr", "Myr", "Gyr", "Mt", "Gt", "PJ", "EJ", "PW", "PeV", "PB"),
    *("KiB", "MiB", "GiB", "TiB", "mdeg", "µatm", "uatm", "kgf", "aF", "aJ", "amol"),
    *("mmHg", "cmHg", "mmH2O", "cmH2O", "mm_Hg", "cm_H2O", "kpsi"),
}


def rewrite_unit_text(text: str) -> str:
    """Return Pint's spelling: `J/mol K` is `J/(mol K)`, `deg C` is `degC`, `pH` is a number."""
    text = text.strip()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return "" if text == "-" else _IMPLICIT_DENOMINATOR.sub(r"/(\1)", text)


def check_unambiguous(column_name: str, text: str, registry: Any) -> None:
    """Raise `ValueError` if Pint's reading of the rewritten `text` may not be the author's."""
    if _PRODUCT_AFTER_DIVISION.search(text):
        raise ValueError("'a/b*c' is ambiguous. Write 'a/(b*c)' or 'a*c/b' in units")
    if text in ("C", "F") and _TEMPERATURE_NAME.search(column_name):
        raise ValueError(
            f"it is ambiguous. Write 'deg{text}' or {registry.get_name(text)!r} in units"
        )
    text = string_preprocessor(text)
    if _INVERSE_MILLISECOND.search(text):
        raise ValueError("'ms' is ambiguous here. Write 'm/s' or '1/ms' in units")
    for symbol in re.findall(r"(?<![\w.])[^\W\d]\w*", text):
        if _is_ambiguous(symbol, registry):
            raise ValueError(
                f"{symbol!r} is ambiguous. In units, write {registry.get_name(symbol)!r} if that "
                "is meant, another unit's full name, or '' for a pure number"
            )


def _is_ambiguous(symbol: str, registry: Any) -> bool:
    readings = registry.parse_unit_name(symbol)
    if not readings or symbol in _OTHER_SCALED_SYMBOLS:
        return False
    prefix, unit = readings[0][:2]
    if symbol in _AMBIGUOUS_SYMBOLS:
        return True
    if prefix and symbol.startswith(prefix):  # written in full
        return False
    if symbol.endswith("s") and readings[0] in registry.parse_unit_name(symbol[:-1]):
        # Pint takes any final s for a plural, which suits hrs and days but not Pas or kms.
        return bool(prefix) or not symbol.islower() or _is_ambiguous(symbol[:-1], registry)
    return bool(prefix) and not (prefix in _COMMON_PREFIXES and unit in _SCALED_UNITS)
