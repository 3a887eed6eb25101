"""A test that lacks a real program is skipped, except in CI, where it fails."""

import os
import shutil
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


def program_on_path(*names):
    """The path of the first of these programs that is installed."""
    with skipped_if_unavailable():
        for path in filter(None, map(shutil.which, names)):
            return path
        raise UnavailableError(f"no {names[0]} on PATH")
