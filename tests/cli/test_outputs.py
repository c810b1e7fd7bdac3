"""Only an earlier output of the same kind is replaced without --force."""

import json
from pathlib import Path

import pytest

from gpkit.cli.options import Language

FIT = "fit enzyme.csv --formula a*x/(b+x)"
COMMANDS = [
    f"{FIT} --out",
    f"{FIT} --report",
    "predict formula.json enzyme.csv --interval 0.9 --out",
    *(f"export formula.json --to {language} --out" for language in Language),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_other_files_need_force(gpkit, command):
    for content in [
        "Buy 2 pipettes\n",
        "notes\n",
        "x,y\n1,2\n",
        '{"a": 1}\n',
        "import numpy as np\n",
    ]:
        Path("notes.txt").write_text(content)
        assert "--force" in gpkit(f"{command} notes.txt").error
        assert Path("notes.txt").read_text() == content
    assert gpkit(f"{command} notes.txt --force").status == 0
    assert gpkit(f"{command} notes.txt").status == 0


@pytest.mark.parametrize("language", Language)
@pytest.mark.parametrize("model", ["search.json", "search.json --index 0", "classic.json"])
def test_export_of_another_model_is_replaced(gpkit, language, model):
    Path("out").touch()
    assert gpkit(f"export {model} --to {language} -o out").status == 0
    assert gpkit(f"export formula.json --to {language} -o out").status == 0


def test_checkpoint_is_not_replaced_by_another_run(gpkit):
    search = "fit enzyme.csv --max-evaluations 100"
    assert gpkit(f"{search} --checkpoint c.json --out m.json").status == 0
    assert gpkit(f"{search} --resume c.json --out m.json").status == 0
    assert gpkit(f"{search} --resume c.json --out c.json").status == 0
    for command in COMMANDS[:4]:
        assert "--force" in gpkit(f"{command} c.json").error
    running = json.loads(Path("c.json").read_text()) | {"stop_reason": "checkpoint"}
    Path("live.json").write_text(json.dumps(running))
    assert "a checkpoint" in gpkit(f"{search} --checkpoint other.json --out live.json").error
