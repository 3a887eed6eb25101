"""Fixtures for the modules that play game days. Each has a `plane` of its own."""

import pytest

from tests.drivers.live.days import Day
from tests.drivers.live.kubelets import Kubelets
from tests.drivers.live.shop import NODES


@pytest.fixture(scope="module")
def kubelets(plane):
    names = [node["metadata"]["name"] for node in plane.get(NODES)["items"]]
    with Kubelets(plane, *names) as running:
        yield running


@pytest.fixture
def game(plane, kubelets, tmp_path):
    with Day(plane, kubelets, tmp_path) as day:
        yield day
