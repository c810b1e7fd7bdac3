"""What one cell can hold. The patterns serve both `re` and Arrow, so they use no lookaround."""

import re
import unicodedata

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>"}
    | {"nat", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
GROUP_SPACE = "[ '’\u00a0\u202f\u2009]"
SIGN = "[-+−–]?"
# A workbook's stored fractions get an exponent, which tells them from numbers typed as text.
STORED_FRACTION = r"([0-9]\.[0-9]+)e0$"
UNCALCULATED = "#UNCALCULATED"  # stands for a workbook's formula that has no stored result


def number_pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    plain = rf"(?:[0-9]+(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eEdD][-+−]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}|{GROUP_SPACE})[0-9]{{3}})+(?:{mark}[0-9]*)?"
    return rf"{SIGN}(?:{plain}|{grouped}|(?i:inf|infinity))"


NUMBER = rf"{number_pattern('.')}|{number_pattern(',')}"
AMBIGUOUS_NUMBER = rf"{SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"  # a decimal or a thousands mark
# Written beside every number of a column, these are its unit.
CURRENCY = "[$€£¥]"
UNIT_SUFFIX = rf"\s*(?:[%‰]|°[CF]?|{CURRENCY})|\s+[A-Za-zµμΩÅ][A-Za-zµμΩ/²³]{{0,5}}"
# Meant as a number, though perhaps not one: <0.5, (3.2), 4.1-, 1.2(3), 5%.
NUMBER_LIKE = (
    rf"[<>≤≥~≈(]?\s*-?{CURRENCY}?(?:{NUMBER})(?:[-)*]|\([0-9]+\)|\s*±\s*[0-9.,]+|{UNIT_SUFFIX})?"
)

CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9])?(?:[.,][0-9]+)?(?: ?[AaPp][Mm])?"
TIME = f"[-−]?{CLOCK}"
_TIME = rf"(?:(?:T|,? +){CLOCK} ?(?:Z|UTC|GMT|[-+][0-9:]{{2,5}})?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
YEAR_FIRST = rf"[0-9]{{4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}{_TIME}|[12][0-9]{{3}}-[01][0-9]"
ANY_ORDER = rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.]{_YEAR}{_TIME}"
MONTH_NAMED = rf"(?:[0-9]{{1,2}}[- ]{_MONTH}|{_MONTH} [0-9]{{1,2}}),?[- ]{_YEAR}{_TIME}"
DATE = f"{YEAR_FIRST}|{ANY_ORDER}|{MONTH_NAMED}"

VALUE = f"{NUMBER_LIKE}|{DATE}|{TIME}|{UNCALCULATED}"
COMMENT = r"\s*(?:#|%|//|!)"
_UNIT = (
    r"(?:[pnuµμmcdhkMG]?(?:m|g|s|A|K|mol|M|Hz|N|Pa|J|W|C|V|F|Ω|S|T|H|L|l|eV|bar|rad|cal|Wh|Ah)"
    r"|(?i:°[CF]?|deg ?[CF]?|%|Å|h|hr|min|d|yr?|ft|in|lb|psi|atm|torr|rpm|pp[mb]|dB|a\.?u\.?|"
    r"(?:milli|micro|kilo|centi)?(?:sec|second|minute|hour|day|year|volt|amp|ampere|ohm|watt"
    r"|meter|metre|gram|degree|kelvin|celsius|newton|joule|hertz|count|percent)s?))"
    r"(?:\^?-?[1-4]|[⁻¹²³]+)?"
)

_number = re.compile(NUMBER)
_value = re.compile(VALUE)
_unit = re.compile(rf"[(\[].*[)\]]|[-‰]|{CURRENCY}|(?:1/)?{_UNIT}(?:[/*·. ]{_UNIT})*")
_placeholder = re.compile(
    r"(?i)n[./]?[dm]\.?|b[dq]l|bl[odq]+|[<>].*|(?:below|above) .*|not .*|none|missing|failed"
    r"|err(?:or)?|over(?:flow)?|ovrflw"
)
_comment = re.compile(COMMENT)


def is_number(cell: str) -> bool:
    return _number.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Is this a number, a date or a time?"""
    return _value.fullmatch(cell) is not None


def is_date(cell: str) -> bool:
    return re.fullmatch(DATE, cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def is_unit(cell: str) -> bool:
    return _unit.fullmatch(cell) is not None


def is_placeholder(cell: str) -> bool:
    """Is this a word that takes the place of a measurement, such as ND or <LOD?"""
    return _placeholder.fullmatch(cell) is not None


def is_comment(first_cell: str) -> bool:
    return _comment.match(first_cell) is not None and is_word(first_cell.strip())


def tidy_name(name: object) -> str:
    """A name as one would type it: composed accents, single spaces."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))
