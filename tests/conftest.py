import math
import signal

import pytest
from hypothesis import settings

from gpkit.evolve.interrupts import InterruptState

# Seeded and quick; no deadline, because the first example pays for compilation.
settings.register_profile("gpkit", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("gpkit")


@pytest.fixture
def default_sigint_handler(monkeypatch):
    """Ctrl-C works even if the parent process ignores it, and no earlier test's press counts."""
    monkeypatch.setattr(InterruptState, "last_fit_interrupt", -math.inf)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
