"""A run's page opens with what customers lose, and its map leads to why."""

import json
from itertools import combinations

import pytest

from tests.drivers.studies import clusters as c
from tests.reports.html.browser import opened, series
from tests.reports.html.graphs import graph_of, losing, ref, tangle
from tests.reports.html.pages import assert_stays_text, keys, rehearsed, saved
from tests.reports.shop import dependent_shop
from tests.reports.stories import NASTY, nasty_run
from twin.drivers.cli.main import main
from twin.reports.html.map_layout import lay_out
from twin.reports.html.run import render_run

DB = "default/Deployment/db"


@pytest.fixture
def crash(tmp_path):
    """Crashes a node of the shop, and returns the run's folder."""

    def run(node, *flags):
        inputs = "--set", f"node={node}", "--snapshot", dependent_shop(tmp_path), "--seed=1"
        main(["run", "node-failure", *inputs, *flags, "--out", str(tmp_path / "run")])
        return tmp_path / "run"

    return run


def test_a_folder_without_its_losses_still_has_a_page(crash):
    folder = crash("n0")
    (folder / "losses.csv").unlink()
    (folder / "report.html").unlink()
    assert main(["report", str(folder)]) in (0, 1)
    assert DB in (folder / "report.html").read_text()


def test_page_leads_from_the_losses_to_their_root_cause(browser, crash):
    folder = crash("n0")
    document = json.loads((folder / "run.json").read_text())
    lost = {each["entryPoint"]: each["lostSeconds"] for each in document["entryPoints"]}
    hurt = ["default/Ingress/api", "default/Ingress/web"]

    with opened(browser, folder / "report.html") as page:
        assert page.inner_text("h1").endswith("and hurts 1 more entry point")
        assert page.locator(".tile b").all_inner_texts()[0] == f"{sum(lost.values()):,.0f} s"
        assert page.locator("h2").first.inner_text() == "What customers lose"
        rows = [row.split("\t")[1:] for row in page.locator("#losses tr").all_inner_texts()[1:]]
        assert [[cell.strip() for cell in row] for row in rows] == [
            [name, f"{lost[name]:.0f} s", "100 %", DB] for name in hurt
        ]

        assert keys(page, ".box.cause") == {DB}
        callers = {"default/Deployment/api", "default/Deployment/web"}
        assert keys(page, ".box.error") == {*hurt, *callers, DB}
        assert keys(page, ".box.unharmed") == {"default/Ingress/docs", "default/Deployment/docs"}
        dashes = "lines => lines.map(line => getComputedStyle(line).strokeDasharray != 'none')"
        assert sorted(page.locator(".line").evaluate_all(dashes)) == [False] * 3 + [True] * 2

        (card,) = page.locator(".finding:visible").all()
        assert "It is dark" in card.inner_text()
        assert "default/Deployment/admin is dark" in page.text_content("#background")

        for name in hurt:
            x, y = (series(page, "error-rates")[name][axis] for axis in "xy")
            area = sum(rate * (end - start) for rate, start, end in zip(y, x, x[1:], strict=False))
            assert area / 100 == pytest.approx(lost[name], abs=1)


def test_a_verdict_that_rests_on_the_background_says_so(browser, crash):
    with opened(browser, crash("n1") / "report.html") as page:
        assert page.inner_text("h1").startswith("In the background: default/Deployment/cron")
        assert page.locator(".tile b").first.inner_text() == "Nothing"
        assert page.locator("#background .finding").is_visible()
        assert keys(page, ".box:not(.unharmed)") == set()


def test_a_change_that_breaks_an_entry_point_shows_its_rollout(browser, crash, tmp_path):
    service = c.service("docs")
    service["spec"]["selector"] = {"app": "nothing"}
    folder = crash("n1", "-f", c.write(tmp_path / "change.json", [service]))
    main(["report", str(folder)])

    with opened(browser, folder / "report.html") as page:
        assert page.locator("h2").first.inner_text() == "What customers lose in the rollout"
        assert "100 % still fail" in page.inner_text("#losses")
        assert "default/Ingress/docs" in keys(page, ".box.error")


@pytest.mark.parametrize("output", ["text", "markdown", "junit"])
def test_a_saved_run_tells_what_customers_lose(crash, capsys, output):
    folder = crash("n0")
    page = (folder / "report.html").read_text("utf-8").partition("</main>")[0]
    capsys.readouterr()

    main(["report", str(folder), "-o", output])

    assert f"{DB} costs default/Ingress/api" in capsys.readouterr().out
    assert (folder / "report.html").read_text("utf-8").startswith(page)


def test_names_stay_text_and_dns_has_no_lines(browser, tmp_path):
    run = losing(graph_of([NASTY, "b"], [(NASTY, "b")]), {NASTY: ("dns", 90), "b": ("b", 5)})

    with opened(browser, saved(tmp_path, render_run(rehearsed(run)))) as page:
        assert_stays_text(page)
        assert NASTY[:20] in "".join(page.locator(".annotation-text").all_text_contents())
        assert keys(page, ".box.error") == {f"a/Ingress/{NASTY}", ref(NASTY), ref("dns")}
        assert keys(page, ".box.warning") == {"a/Ingress/b", ref("b")}
        assert page.locator(".line").count() == 3


def test_a_large_graph_shows_the_worst_and_says_what_is_left_out(browser, tmp_path):
    causes = {f"s{i}": (f"s{1000 + i}", 200 - i) for i in range(150)}
    run = losing(tangle(2000, 10_000, 300), causes)

    with opened(browser, saved(tmp_path, render_run(rehearsed(run)))) as page:
        assert keys(page, ".box.entry") == {f"a/Ingress/s{i}" for i in range(8)}
        assert keys(page, ".box.cause") == {ref(f"s{1000 + i}") for i in range(8)}
        assert page.locator(".box").count() <= 50
        assert "It leaves out 292 entry points and 9," in page.inner_text("main")
        assert "And 138 more entry points" in page.inner_text("main")


def test_a_long_chain_keeps_its_ends():
    graph = graph_of(["s0"], [(f"s{i}", f"s{i + 1}") for i in range(3000)])

    boxes = lay_out(graph, {"a/Ingress/s0": [ref("s3000")]}).boxes

    chain = [box.lines[0] for box in boxes if box.kind in {"workload", "gap"}]
    assert chain == ["s0", "s1", "2,997 more", "s2999", "s3000"]


@pytest.mark.parametrize("services", [3, 5, 8, 16, 40])
def test_boxes_never_overlap_and_every_cause_has_one(services):
    for calls in range(4 * services):
        graph, cause = tangle(services, calls, 3), ref(f"s{services - 1}")

        drawn = lay_out(graph, {name: [cause] for name in graph.routes})

        assert cause in {box.key for box in drawn.boxes}
        for a, b in combinations(drawn.boxes, 2):
            assert a.x != b.x or abs(a.y - b.y) > a.height, (calls, a, b)


def test_a_run_without_entry_points_says_nothing_of_them():
    page = str(render_run(rehearsed(nasty_run()))).partition("<main>")[2].partition("</main>")[0]

    assert "Longest dark" in page
    assert "ustomers" not in page
    assert "<svg" not in page
