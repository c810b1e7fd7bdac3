"""The `gpkit` command."""

import gc
import os
import sys

lazy from gpkit.cli.commands import run


def main() -> None:
    # The libraries make a few hundred thousand lasting objects as they load. Searching those for
    # garbage, over and over and again at exit, would be a tenth of a short run.
    gc.set_threshold(200_000)
    # Pydantic would read the metadata of every installed package, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
