"""A Service that is left without pods by a change of selector or labels is never a PASS."""

import pytest

from tests.twin import builders as b


def test_service_that_a_new_selector_empties_is_no_pass():
    story = b.play(b.SPREAD_WEB, {"steps": [b.RESELECT_WEB]})
    assert (story.verdict, story.codes) == ("UNKNOWN", {"service-emptied"})


@pytest.mark.parametrize(("selected", "verdict"), [({"v": "1"}, "UNKNOWN"), ({}, "PASS")])
def test_service_that_new_labels_empty_is_no_pass(tmp_path, selected, verdict):
    def web(version):
        made = b.deployment("web")
        made["spec"]["template"]["metadata"]["labels"] = {"app": "web", "v": version}
        return made

    service = b.service("web")
    service["spec"]["selector"] |= selected
    rehearsal = b.rehearse_change(
        tmp_path, [*b.THREE_NODES, web("1"), service], web("2"), {"duration": 1}
    )
    assert rehearsal.verdict == verdict
