"""Recognize the files that gpkit wrote, since only those are replaced without `--force`."""

import re
lazy import zipfile

lazy from gpkit.estimators.storage import load
lazy from gpkit.estimators.targets import singles_of
lazy from gpkit.expression.workbook import WORKBOOK_COMMENT

_MAX_BYTES, _MAX_FIGURE_BYTES = 1 << 20, 1 << 26
_FIGURE_CREATOR = re.compile(  # in the metadata of a PDF, an SVG and a PNG
    rb"/Creator \(gpkit\)|<cc:Agent>\s*<dc:title>gpkit</dc:title>|tEXtSoftware\0gpkit"
)
_PATTERNS = {
    "report": r"(?s)\s*<!DOCTYPE html>.{0,500}<title>A formula for .*",
    "table of predictions": r'.*_predicted(_\d+)?"?(,.*_high(_\d+)?"?)?(,outside_range(_\d+)?)?'
    r"\n(?s:.*)",
    "sympy export": r"(.*Symbol\(.*|[-+*/().\de]+)\n",
    "latex export": r"(?=(?s:.*)[\\^\d]|[a-zA-Z]( = .*)?\n)"
    r"(\\begin\{aligned\}\n|\\\\\n|\n\\end\{aligned\}"
    r"|\\[a-zA-Z]+(\{[^{}\n]*\})?|[a-zA-Z]\b|\\.|[-+\d. ^_{}()\[\]|=<>&,/])*+\n",
    "latex-table export": r"% Fitted constants .* gpkit\n"
    r"\\begin\{tabular\}(?s:.*)\\end\{tabular\}\n",
    "python export": r"(import math\n+)?import numpy as np\n"
    r"(?s:.*)\ndef (formula|rhs)\(.*\n( .*\n)+",
    "c export": r"#include <math\.h>\n(?s:.*)double formula\(.*\n\{\n( .*\n)+\}\n",
    "excel export": r"=[^=\n].*\n",
    "dot export": r"digraph formula \{\n( .*\n)+\}\n",
}


def is_output(path: str, kind: str) -> bool:
    """`kind` is "model", "resumable model", "workbook", "plot" or a key of `_PATTERNS`."""
    if kind == "workbook":
        return _is_exported_workbook(path)
    if kind == "plot":
        with open(path, "rb") as stream:
            return _FIGURE_CREATOR.search(stream.read(_MAX_FIGURE_BYTES)) is not None
    if kind in _PATTERNS:
        with open(path, "rb") as stream:
            head = stream.read(_MAX_BYTES).decode(errors="replace")
        return re.fullmatch(_PATTERNS[kind], head) is not None
    try:
        models = singles_of(load(path))
    except ValueError:
        return False
    # A checkpoint is a model file too, but its search may be running or waiting to be resumed.
    if any(getattr(model, "stop_reason_", None) == "checkpoint" for model in models):
        return False
    has_search_state = any(getattr(model, "search_state_", None) for model in models)
    return kind == "resumable model" or not has_search_state


def _is_exported_workbook(path: str) -> bool:
    """A workbook that a spreadsheet program has saved since may hold the user's own work."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as stream:
            properties = stream.read(_MAX_BYTES).decode(errors="replace")
    except zipfile.BadZipFile, KeyError:
        return False
    times = re.findall(r"<dcterms:(?:created|modified)\b[^>]*>([^<]*)", properties)
    return WORKBOOK_COMMENT in properties and len(set(times)) == 1
