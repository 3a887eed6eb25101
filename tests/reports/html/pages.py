"""Renders and saves pages, and checks what they show."""

from tests.reports.stories import NASTY
from twin.reports.html.page import write_page
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judge import judge
from twin.reports.verdict.judgement import Judged
from twin.scenarios.format import Scenario


def saved(tmp_path, page):
    write_page(tmp_path / "report.html", page)
    return tmp_path / "report.html"


def rehearsed(run, name="scenario"):
    return Rehearsal(name, (Judged(run, judge(run, Scenario())),), name)


def assert_stays_text(page):
    assert NASTY in page.inner_text("main")
    assert page.locator("main a, main img, main script:not([type])").count() == 0
    assert page.evaluate("window.injected") is None


def keys(page, selector):
    return {each.get_attribute("data-key") for each in page.locator(selector).all()}
