"""The suggestion that an error makes for a mistyped name."""

import pytest

from twin.errors import nearest


@pytest.mark.parametrize(
    ("typed", "choices", "meant"),
    [
        ("pbd", ["pod", "pdb"], "pdb"),
        ("default/web", ["default/db-2", "default/web-7cc7d-5gqbd"], "default/web-7cc7d-5gqbd"),
        ("Worker-1", ["worker-1", "worker-1-b"], "worker-1"),
        ("wroker-12", ["worker-21", "worker-12"], "worker-12"),
        ("storage", ["web", "db"], None),
    ],
)
def test_the_nearest_name_is_the_one_that_was_meant(typed, choices, meant):
    assert nearest(typed, choices) == meant
