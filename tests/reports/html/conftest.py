"""One browser for each module."""

import pytest

from tests.reports.html.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
