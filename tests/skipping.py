"""A test that lacks a real program is skipped, except in CI, where it fails."""

import os
from contextlib import contextmanager

import pytest

from tests.cluster.binaries import UnavailableError


@contextmanager
def skipped_if_unavailable():
    try:
        yield
    except UnavailableError as error:
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(f"CI must run this test: {error}")
        pytest.skip(str(error))
