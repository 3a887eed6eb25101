"""Opens each kind of report in a real browser."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.reports.html.browser import opened, series
from tests.reports.html.pages import assert_stays_text, rehearsed, saved
from tests.reports.regress.clusters import find, shop
from tests.reports.stories import NASTY, crowd, nasty_run
from twin.drivers.cli.main import main
from twin.reports.compare.comparison import Side, compare
from twin.reports.folder import read_rehearsal, read_run
from twin.reports.html.comparison import render_comparison
from twin.reports.html.nightly import render_nightly
from twin.reports.html.run import render_run
from twin.reports.regress.facts import Facts
from twin.reports.regress.nightly import Outcome, hold_against
from twin.reports.regress.store import FORMAT, Baseline
from twin.reports.verdict.judgement import Finding


def checkout_in(judgement):
    return next(e for e in enumerate(judgement.workloads) if e[1].workload.endswith("/checkout"))


def test_run_report_holds_the_runs_numbers(browser, demo):
    run, judgement = read_rehearsal(demo / "twin").worst
    row, checkout = checkout_in(judgement)

    with opened(browser, demo / "twin" / "report.html") as page:
        assert page.inner_text(".verdict") == "FAIL"
        serving = series(page, f"replicas-{row + 1}")["Serving"]
        dark = serving["y"].index(0)
        outage = serving["x"][dark], serving["x"][serving["y"].index(1, dark)]
        assert outage == pytest.approx(checkout.outages[0])
        parts = series(page, "downtime").values()
        assert sum(part["x"][row] for part in parts) == pytest.approx(checkout.downtime_seconds)
        failed = sum(series(page, "traffic")["default/web"]["y"])
        assert failed == pytest.approx(judgement.services[0].failures, abs=0.5)
        assert min(series(page, "pods")["Detection"]["base"]) == pytest.approx(60, abs=0.5)
        assert max(series(page, "queues")["Active"]["y"]) == max(row.active for row in run.queues)
        shares = [100 * n.cpu_after_millicores / n.cpu_millicores for n in run.headroom]
        after = series(page, "headroom-cpu")["After"]["x"]
        assert sorted(after) == pytest.approx(sorted(shares), abs=0.1)

        assert "stopAfter" in page.locator("li code").all_inner_texts()

        ground = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(ground)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(ground) != light
        page.emulate_media(media="print")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(26, 32, 48)"


def test_comparison_overlays_real_runs_on_the_band_of_the_seeds(browser, demo):
    back = [
        checkout_in(each.judgement)[1].outages[0][1] for each in read_rehearsal(demo / "twin").runs
    ]

    with opened(browser, demo / "report.html") as page:
        assert page.inner_text(".verdict") == "AGREE"
        lines = series(page, "replicas-1")
        up_again = {name: s["x"][s["y"].index(1, s["y"].index(0))] for name, s in lines.items()}
        assert up_again["real-1"] == 180.07
        # Against a watch, the twin too counts from Ready, which is up to a probe after serving.
        assert up_again["twin, max"] == pytest.approx(min(back), abs=1.5)
        assert up_again["twin, min"] == pytest.approx(max(back), abs=1.5)
        measured = sum(row.failures for row in read_run(demo / "real-3").run.traffic)
        assert sum(series(page, "traffic")["real-3"]["y"]) == measured
        assert len(series(page, "errors")["real-2"]["y"]) == 28


def test_names_stay_text_in_a_run_report(browser, tmp_path):
    with opened(browser, saved(tmp_path, render_run(rehearsed(nasty_run(), NASTY)))) as page:
        assert_stays_text(page)
        assert NASTY[:20] in "".join(page.locator("#pods .annotation-text").all_text_contents())
        assert NASTY[:12] in "".join(page.locator("#pods .ytick").all_text_contents())
        page.evaluate("Plotly.Fx.hover('downtime', [{curveNumber: 4, pointNumber: 0}])")
        assert "</script>" in page.text_content("#downtime .hovertext")
        assert_stays_text(page)


def test_names_stay_text_in_a_comparison(browser, tmp_path):
    run = nasty_run()
    shorter = replace(run, timeline=run.timeline[:-2])
    comparison = compare(Side(NASTY, [run]), [Side(f"{NASTY}2", [shorter])])

    with opened(browser, saved(tmp_path, render_comparison(comparison))) as page:
        assert page.inner_text(".verdict") == "DISAGREE"
        page.evaluate("Plotly.Fx.hover('traffic', {xval: 1})")
        assert NASTY[:9] in page.text_content("#traffic .hoverlayer")
        assert_stays_text(page)


def test_nightly_report_charts_the_history_and_keeps_names_text(browser, tmp_path):
    baseline, nights = Baseline(FORMAT, {}, {}), []
    for day, seconds in enumerate([10, 12, 300], 1):
        finding = Finding("dark:x", "error", NASTY, NASTY, NASTY, NASTY, downtime_seconds=seconds)
        outcome = Outcome(NASTY, "FAIL", (finding,), {"dark:x": NASTY}, real_error_seconds=day)
        at = datetime(2030, 1, day, tzinfo=UTC)
        facts = Facts({"a/b/c": {NASTY: str(day)}})
        nightly = hold_against(baseline, [outcome], facts, at=at, tolerance_seconds=15)
        baseline = nightly.baseline
        nights.append(nightly.night)

    with opened(browser, saved(tmp_path, render_nightly(nightly, nights))) as page:
        assert page.inner_text(".verdict") == "FAIL"
        (downtime,) = series(page, "downtime_seconds").values()
        (error,) = series(page, "real_error_seconds").values()
        assert (downtime["y"], error["y"]) == ([10, 12, 300], [1, 2, 3])
        assert_stays_text(page)


def test_page_of_a_large_run_shows_the_worst_and_sums_the_rest():
    def own_part(workloads):
        return str(render_run(rehearsed(crowd(workloads)))).partition("</main>")[0]

    small, large = own_part(150), own_part(1500)

    assert len(large) < 1.1 * len(small)
    assert "and 1,497 more like it" in large
    assert "1,488 other workloads" in large
    chart = large.partition('id="replicas-others"')[2].partition('json">')[2]
    serving = json.loads(chart.partition("</script>")[0])["data"][0]["y"]
    assert (serving[0], serving[-1]) == (1488, 0)


def test_quiet_run_has_no_charts_and_so_no_plotly():
    page = str(render_run(rehearsed(replace(nasty_run(), timeline=[], traffic=[]))))

    assert "No workload suffers" in page
    assert len(page) < 20_000


def test_report_of_a_change_leads_with_what_it_makes_worse(demo, tmp_path):
    change = tmp_path / "change.json"
    (web,) = find(shop(), "Deployment", "web")
    spec = {**web["spec"], "replicas": 1}
    metadata = {"name": "web"}
    change.write_text(json.dumps({**web, "metadata": metadata, "spec": spec, "status": {}}))
    inputs = demo / "scenario.yaml", "--snapshot", demo / "cluster.json", "-f", change

    main(["run", *map(str, inputs), "--seed", "1", "--out", str(tmp_path / "run")])

    page = (tmp_path / "run" / "report.html").read_text("utf-8").partition("</main>")[0]
    lead, _, rest = page.partition("Findings, with or without the change")
    assert "With the change: default/Deployment/web" in lead
    assert "What the change does" in lead
    assert "checkout is dark" in rest
    assert "web is dark" not in rest
