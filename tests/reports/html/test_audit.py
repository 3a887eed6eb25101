"""An audit's page leads from its risks, its faults and its table to the map."""

import json
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations

import pytest

from tests.drivers.studies import clusters as c
from tests.reports.html.audits import audit_of, large_audit, tried
from tests.reports.html.browser import opened
from tests.reports.html.graphs import graph_of, ref
from tests.reports.html.pages import assert_stays_text, keys, saved
from tests.reports.shop import dependent_shop
from tests.reports.stories import NASTY
from twin.drivers.cli.main import main
from twin.graph import EntryRoute, Graph
from twin.reports.audit.result import Nodes, ZoneLoss
from twin.reports.html.audit import render_audit
from twin.reports.render.places import Place

DB, API, WEB = (f"default/Deployment/{name}" for name in ("db", "api", "web"))
CARDS = "#risks .finding:visible"
SIDES = ("left", "right"), ("top", "bottom")


@contextmanager
def drawn(browser, path, **options):
    with opened(browser, path, **options) as page:
        page.wait_for_selector("html[data-drawn]")
        yield page


def audited(folder, snapshot, *flags):
    inputs = "--snapshot", snapshot, "--assume-none=pdb", "--seed=1"
    main(["audit", *inputs, *flags, "--out", str(folder / "audit")])
    return folder / "audit" / "report.html"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return audited(folder, dependent_shop(folder))


@pytest.fixture
def teams(tmp_path):
    """Two teams have an entry point each. A platform and a background workload have none."""
    names = {f"{team}/web": (f"{team}/Deployment/web",) for team in ("red", "blue")}
    routes = {key.replace("/", "/Ingress/"): EntryRoute({key: 1}) for key in names}
    tiers = {"ops/Deployment/mesh": "platform", "ops/Deployment/wiki": "background"}
    graph = Graph(routes, services=names, tiers=tiers)
    runs = [
        tried(graph, "crash", "n0", losses=[("red/Ingress/web", "red/Deployment/web", 300)]),
        tried(graph, "drain", "n1", losses=[("blue/Ingress/web", "blue/Deployment/web", 90)]),
        tried(graph, "crash", "n2", dark=tiers),
        tried(graph, "crash", "n3"),
    ]
    nodes = {f"n{i}": Place(f"zone-{i}", f"pool-{i}") for i in range(4)}
    return saved(tmp_path, render_audit(audit_of(graph, nodes, runs)))


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def test_the_worst_risk_leads_with_its_fix_and_a_command_to_copy(browser, shop):
    worst = json.loads(shop.with_name("audit.json").read_text())["risks"][0]
    with drawn(browser, shop, permissions=["clipboard-read", "clipboard-write"]) as page:
        card = page.locator(CARDS).first
        assert page.inner_text(".verdict") == "FAIL"
        assert worst["summary"] in card.inner_text()
        assert worst["fix"].replace("`", "") in card.inner_text()
        assert card.locator("dt").all_inner_texts() == ["WHEN", "WHY", "FIX", "SEE"]
        card.get_by_text("Copy").click()
        card.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == worst["command"]


def test_a_risk_shows_the_way_from_its_entry_points_to_its_root_cause(browser, shop):
    with drawn(browser, shop) as page:
        page.locator(CARDS, has_text=f"{DB} costs").locator("[data-run^='crash:n0']").click()
        assert page.inner_text("#chosen h3 span") == "A crash of n0"
        assert page.evaluate("document.activeElement.id") == "chosen"
        assert keys(page, ".box.cause") == {DB}
        entries = {"default/Ingress/web", "default/Ingress/api"}
        assert keys(page, ".box.error") == {DB, API, WEB, *entries}
        assert page.locator(f".line.error[data-from='{API}'][data-to='{DB}']").count() == 1
        flags = page.locator(".box.entry .flag").all_text_contents()
        assert sorted(flags) == sorted(texts(page, "#effects td .pill")[:2])

        assert "admin" not in page.inner_text("#effects")
        page.get_by_role("button", name="everything").click()
        assert DB in keys(page, ".box.cause")
        assert "default/Deployment/admin is dark" in page.inner_text("#effects")


def test_a_cell_of_the_table_shows_its_fault_and_back_returns(browser, shop):
    with drawn(browser, shop) as page:
        first = page.inner_text("#chosen h3")
        assert texts(page, ".survival th[colspan]") == ["ROUTINE OPERATIONS", "ACCIDENTS"]
        page.get_by_label("default/Ingress/docs, Node crash: error").click()
        assert page.inner_text("#chosen h3 span") == "A crash of n3"
        assert keys(page, ".box.error") == {"default/Ingress/docs", "default/Deployment/docs"}
        page.reload()
        assert page.inner_text("#chosen h3 span") == "A crash of n3"
        page.go_back()
        assert page.inner_text("#chosen h3") == first


def test_the_chooser_searches_and_follows_the_arrow_keys(browser, teams):
    with drawn(browser, teams) as page:
        assert texts(page, ".fault span") == ["n0", "n1", "n2"]
        assert "1 fault that harmed nothing" in page.inner_text("#faults")
        page.focus("#search")
        for key in ("Tab", "ArrowDown"):
            page.keyboard.press(key)
        assert texts(page, ".fault[aria-pressed=true] small") == ["Drain · zone-1 · pool-1"]
        assert keys(page, ".box.cause") == {"blue/Deployment/web"}

        page.select_option("#kind", "crash")
        assert texts(page, ".fault span") == ["n0", "n2"]
        for words, found in ("POOL-2", ["n2"]), ("red/Deployment", ["n0"]), ("n3", []):
            page.fill("#search", words)
            assert texts(page, ".fault span") == found


def test_filters_narrow_the_risks_the_faults_the_map_and_the_table(browser, teams):
    with drawn(browser, teams) as page:
        assert page.locator(CARDS).count() == 3
        page.select_option("#namespace", "blue")
        assert page.locator(CARDS).count() == 1
        assert texts(page, ".fault span") == ["n1"]
        assert texts(page, ".survival tbody th") == ["blue/Ingress/web"]
        assert keys(page, ".box.outside") == {"red/Ingress/web", "red/Deployment/web"}

        page.select_option("#namespace", "")
        page.select_option("#tier", "platform")
        assert texts(page, f"{CARDS} h3 small") == ["platform"]
        assert keys(page, ".box.beside") == {"ops/Deployment/mesh"}
        page.select_option("#tier", "background")
        assert texts(page, "#risks summary") == ["1 background risk"]
        assert texts(page, "#effects td b") == ["ops/Deployment/wiki"]


def test_dns_fails_whatever_looks_up_a_name(browser, tmp_path):
    graph = graph_of(["web", "docs"], [("web", "api"), ("api", "web"), ("api", "db")])
    runs = [tried(graph, "crash", "n0", losses=[("a/Ingress/web", ref("dns"), 99)])]
    with drawn(browser, saved(tmp_path, render_audit(audit_of(graph, {}, runs)))) as page:
        assert keys(page, ".box.error") == {"a/Ingress/web", *map(ref, ["web", "api", "dns"])}
        assert keys(page, ".box.cause") == {ref("dns")}
        assert keys(page, ".box.proxy") == {"lb"}


def test_a_long_chain_of_calls_loses_its_middle(browser, tmp_path):
    graph = graph_of(["s0"], [(f"s{i}", f"s{i + 1}") for i in range(20)])
    runs = [tried(graph, "crash", "n0", losses=[("a/Ingress/s0", ref("s20"), 99)])]
    with drawn(browser, saved(tmp_path, render_audit(audit_of(graph, {}, runs)))) as page:
        names = page.locator(".box.error > text:first-of-type").all_text_contents()
        assert names == ["s0", "s0", "s1", "18 more", "s20"]
        assert page.locator(".line.error").count() == 4


def test_a_narrow_dark_page_does_not_scroll_sideways(browser, shop):
    narrow = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}
    with drawn(browser, shop, **narrow) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_cluster_without_entry_points_shows_its_workloads(browser, tmp_path):
    snapshot = c.write(tmp_path / "c.json", [*c.nodes(3), c.workload("db", replicas=1)])
    with drawn(browser, audited(tmp_path, snapshot)) as page:
        assert texts(page, ".survival tbody th") == [DB]
        page.get_by_label(f"{DB}, Node crash: error").click()
        assert keys(page, ".box.error") == {DB}
        assert "which crashed" in page.inner_text("#effects")


def test_an_audit_that_finds_nothing_says_so_unless_it_was_interrupted(browser, tmp_path):
    graph = graph_of(["web"], [("web", "db")])
    whole = audit_of(graph, {}, [tried(graph, "crash", "n0")])
    with drawn(browser, saved(tmp_path, render_audit(whole))) as page:
        assert page.inner_text(".verdict") == "PASS"
        assert page.inner_text("#chosen") == "No fault harmed anything."
        assert ref("db") in keys(page, ".box.unharmed")
    partial = replace(whole, tried=(), interrupted=True, unfinished=7)
    with drawn(browser, saved(tmp_path, render_audit(partial))) as page:
        assert page.inner_text(".verdict") == "UNKNOWN"
        assert "interrupted, and lacks 7 runs" in page.inner_text("#partial")


def test_a_change_has_new_old_and_fixed_risks(browser, tmp_path):
    def app(name, replicas):
        return c.workload(name, replicas, c.apart(name))

    snapshot = c.write(
        tmp_path / "c.json", [*c.nodes(4), app("api", 1), app("db", 1), app("web", 2)]
    )
    change = c.write(tmp_path / "change.json", [app("api", 3), app("web", 1)])
    with drawn(browser, audited(tmp_path, snapshot, "-f", change, "--fail-on=new")) as page:
        assert texts(page, ".tile b") == ["1", "0", "1", "1"]
        assert texts(page, f"{CARDS} .pill") == ["NEW", "ERROR"]
        assert WEB in page.inner_text(CARDS)
        for summary, name in ("1 old risk", DB), ("1 fixed risk", API):
            page.get_by_text(summary).click()
            assert name in page.locator(CARDS).last.inner_text()


def test_proven_fixes_follow_the_risks(browser, tmp_path):
    snapshot = c.write(tmp_path / "c.json", [*c.nodes(3), c.workload("web", replicas=1)])
    path = audited(tmp_path, snapshot, "--fix")
    with drawn(browser, path) as page:
        page.get_by_role("button", name="Fixes").click()
        assert texts(page, "#fixes .pill") == ["CLEARED"]
        assert "the audit is a PASS" in page.inner_text("#fixes")
        assert page.text_content("#fixes pre") == path.with_name("fix.yaml").read_text()


def test_names_and_messages_stay_text(browser, tmp_path):
    graph, entry = graph_of([NASTY], [(NASTY, "db")]), f"a/Ingress/{NASTY}"
    losses = [(entry, ref(NASTY), 99)]
    runs = [tried(graph, k, NASTY, [f"{NASTY}/Job/x"], losses, NASTY) for k in ("crash", "zone")]
    zones = (ZoneLoss(NASTY, (Nodes(NASTY, NASTY, NASTY, 2),), 0, (NASTY,)),)
    fields = {"zones": zones, "blind_spots": (NASTY,), "flags": (NASTY, "\udcff")}
    audit = audit_of(graph, {NASTY: Place(NASTY, NASTY)}, runs, **fields)
    with drawn(browser, saved(tmp_path, render_audit(audit))) as page:
        page.click("#zones [data-run]")
        assert page.inner_text("#chosen h3 span") == f"The loss of zone {NASTY}"
        assert f"2 in {NASTY}, pool {NASTY}" in page.inner_text("#zones")
        assert keys(page, ".box.cause") == {ref(NASTY)}
        assert_stays_text(page)


def test_a_large_cluster_has_a_small_page_with_a_map_for_every_fault(browser, tmp_path):
    path = saved(tmp_path, render_audit(large_audit(1000)))
    assert path.stat().st_size < 600_000
    with drawn(browser, path) as page:
        assert page.locator("main *").count() < 2500
        rectangles = "all => all.map(box => box.getBoundingClientRect().toJSON())"
        boxes = page.eval_on_selector_all(".box > rect", rectangles)
        assert 10 < len(boxes) < 90
        for a, b in combinations(boxes, 2):
            assert any(a[low] >= b[high] or b[low] >= a[high] for low, high in SIDES)

        page.locator("#risks > .more").click()
        assert page.locator(CARDS).count() == 35
        page.fill("#search", "restart service-999")
        page.click(".fault")
        assert keys(page, ".box.cause") == {"team-99/Deployment/service-999"}
        assert page.locator(".line.warning").count() > 1
        assert "only a part" in page.inner_text("#left-out")
