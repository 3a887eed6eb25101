"""The studies' report opens offline, and its heat map holds the sweep's numbers."""

from tests.paths import DISRUPTIONS
from tests.reports.html.browser import chromium, opened


def test_reports_open_and_the_heat_map_shows_who_goes_dark_where(study, tmp_path):
    flags = "--snapshot", DISRUPTIONS / "game-day" / "cluster.json.gz", "--seed=1", "--out"
    _, swept = study("sweep", "node-failure", "--each=node", *flags, tmp_path / "sweep")
    others = {
        "search": study("search", "--budget=10", *flags, tmp_path / "search")[1],
        "fix": study("fix", "node-failure", "--set=node=b1", *flags, tmp_path / "fix")[1],
        "plan": study("plan", *flags, tmp_path / "plan")[1],
    }

    with chromium() as browser:
        with opened(browser, tmp_path / "sweep" / "report.html") as page:
            (cell,) = page.locator(".heat td.error").all()
            assert cell.get_attribute("title") == f"b1: {swept['findings'][0]['summary']}"
            assert cell.get_attribute("title").endswith(cell.inner_text())
        for name, document in others.items():
            with opened(browser, tmp_path / name / "report.html") as page:
                assert page.locator("h1").inner_text() == document["summary"]
