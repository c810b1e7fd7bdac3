"""Run the manual's code blocks, and check its links. The blocks of one page share their state."""

import re
import runpy
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from gpkit.cli.commands import run

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "datasets" / "README.md"]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
# CI installs and tests by itself, tests/cluster starts Dask, and benchmarks take too long.
EXTERNAL_COMMAND = re.compile(
    r"\S*(python[\d.]* -m (venv|pytest)|pip install|dask|python (?P<script>benchmarks/\S+))(\s|$)"
)


def format_page_id(page):
    return str(page.relative_to(ROOT))


def list_blocks(page, language):
    blocks = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [code for block_language, code in blocks if block_language == language]


def list_commands(page):
    return [line for block in list_blocks(page, "sh") for line in block.splitlines() if line]


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def list_links(page):
    text = re.sub(r"`[^`\n]*`", "", read_prose(page))
    return [urlsplit(target) for target in re.findall(r"\]\(([^)]*)\)", text)]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture
def in_a_checkout(tmp_path, monkeypatch):
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


def test_every_block_is_output_or_in_a_tested_language():
    for page in PAGES:
        languages = {language for language, _ in CODE_BLOCK.findall(page.read_text("utf-8"))}
        assert languages <= {"python", "sh", "text"}, page


@pytest.mark.parametrize("page", [*filter(list_commands, PAGES)], ids=format_page_id)
def test_commands_run(page, in_a_checkout):
    for line in list_commands(page):
        program, *arguments = shlex.split(line, comments=True)
        if program == "gpkit":
            # With --help, a command for a cluster is parsed but connects to nothing.
            assert run(arguments + ["--help"] * ("--scheduler" in arguments)) == 0, line
        else:
            assert (match := EXTERNAL_COMMAND.match(line)), line
            assert (ROOT / (match["script"] or "")).exists(), line


@pytest.mark.parametrize("page", [p for p in PAGES if list_blocks(p, "python")], ids=format_page_id)
def test_python_blocks_run(page, in_a_checkout):
    namespace = {"__name__": "__main__"}
    for block in list_blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_links_and_anchors_exist(page):
    for link in list_links(page):
        if link.scheme:  # CI has no network
            assert link.scheme == "https" and link.hostname, link.geturl()
            continue
        target = page.parent / (unquote(link.path) or page)
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in list_anchors(target), link.geturl()


def test_readme_links_to_every_page():
    expected = {str(path.relative_to(ROOT)) for path in (ROOT / "docs").glob("*.md")}
    assert expected - {link.path for link in list_links(README)} == set()


def test_api_reference_is_current_and_complete():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
    reference = generator["generate_reference"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == reference, "Run docs/generate_api.py"
    assert re.findall(r"^.*\|  \|$", reference, re.M) == []
    for _, objects in generator["list_sections"]():
        assert [item for item in objects.items() if not generator["get_docstring"](*item)] == []
