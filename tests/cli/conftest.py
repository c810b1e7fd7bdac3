import io
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from gpkit.cli.commands import run

ROOT = Path(__file__).parents[2]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert (self.status, self.err) == (0, "")
        return json.loads(self.out)

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    @property
    def error(self):
        """The one line of a refusal."""
        assert self.status in (1, 2) and not self.out
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1
        assert "gpkit failed" not in self.err
        return self.err


@pytest.fixture
def gpkit(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with the bundled tables, the sample models and lab.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for path in [*ROOT.glob("datasets/*.csv"), *ROOT.glob("tests/estimators/models/*.json")]:
        shutil.copy(path, tmp_path)
    rng = np.random.default_rng(0)
    lab = pd.DataFrame({"metal": ["Pt", "Pd"] * 30, "T (K)": rng.uniform(1, 5, 60).round(3)})
    lab["day"] = pd.date_range("2024-01-01", periods=60)
    lab["rate"] = 2 * lab["T (K)"] + 3 * (lab["metal"] == "Pt") + rng.normal(0, 0.01, 60)
    lab.to_csv("lab.csv", index=False)

    def command(line):
        status, (out, err) = run(shlex.split(line)), capsys.readouterr()
        lines = [line for line in err.splitlines(keepends=True) if "is compiling" not in line]
        return Ran(status, out, "".join(lines))

    return command
