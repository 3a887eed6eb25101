"""A real run's page and brief have what a review needs."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.reports.html.browser import chromium, opened, series
from tests.reports.stories import NASTY
from tests.reports.verdict.stories import judged, story, workload
from twin.reports.html.page import write_page
from twin.reports.html.run import render_run
from twin.reports.occasion import Occasion, Restored
from twin.reports.rehearsal import Rehearsal
from twin.reports.render.formats import render
from twin.reports.render.run_brief import run_brief
from twin.reports.verdict.judgement import Judged
from twin.run import TrafficRow

SCENARIO = """
steps: [cordon: {node: a1}]
traffic: [{service: web, rate: 20}]
expect:
- {workload: deploy/web, minReady: 2}
- {service: web, maxLatency: 300ms, window: 1s}
- {workload: deploy/other, minReady: 1}
"""


@pytest.fixture(scope="module")
def day():
    rows = [
        TrafficRow(s, "default", "web", 20, 0, 4, 700 if s == 20 else 8, 900) for s in range(60)
    ]
    lines = "12 1 started cordon a1\n13 1 finished cordon"
    run = story(workload("a1", "b1"), lines, end=60, source="live", traffic=rows)
    zero = datetime(2026, 3, 5, 14, 2, 50, tzinfo=timezone(timedelta(hours=-5)))
    occasion = Occasion(NASTY, "https://lab", zero, Restored(("Node/a1",), (NASTY,), ("Node/b1",)))
    return Rehearsal("day", (Judged(run, judged(run, SCENARIO)),), occasion=occasion)


def test_the_page(day, tmp_path):
    write_page(path := tmp_path / "report.html", render_run(day))
    with chromium() as browser, opened(browser, path) as page:

        def cells(table, column):
            return page.locator(f"#{table} td:nth-child({column})").all_text_contents()

        assert page.locator("#occasion").inner_text() == (
            f'2026-03-05 14:02:50 to 14:03:50 UTC-05:00, on "{NASTY}" at https://lab'
        )
        assert "still in the cluster: Node/b1" in page.locator(".hero").inner_text()
        assert cells("expectations", 1) == ["met", "broken", "not checked"]
        assert cells("restored", 2) == ["Node/b1", NASTY, "Node/a1"]
        assert "at 12 s (14:03:02)" in page.locator(".steps").inner_text()
        assert "from 14:03:10" in page.locator(".finding").first.inner_text()
        assert series(page, "latency-1")["p95"]["y"][19:22] == [8, 700, 8]
        assert "20 s14:03:10" in page.locator("#latency-1 .xtick").all_text_contents()
        assert page.evaluate("window.injected") is None


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_the_brief(day, output):
    text = render(run_brief(day), output)
    for words in (
        "from 2026-03-05 14:02:50 to 14:03:50 UTC-05:00",
        "broken: service: web, maxLatency: 300ms, window: 1s",
        "met: workload: Deployment/web, minReady: 2",
        "p95 is 8 ms in the median second, and 700 ms in the worst, at 14:03:10",
        "Node/a1",
    ):
        assert words in text
    assert text.index("still in the cluster: Node/b1") < text.index("the p95 latency")
