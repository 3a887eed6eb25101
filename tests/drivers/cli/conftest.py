"""What the tests of Ctrl-C need."""

import signal

import pytest


@pytest.fixture
def ctrl_c():
    """Lets Ctrl-C through, even if the tests run as a background job, which ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
