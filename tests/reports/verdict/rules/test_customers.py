"""Lost seconds, tiers, and what may excuse an entry point's loss."""

import pytest

from tests.twin import builders as b
from tests.twin.application.shop import NODES, app, crash, dns, finding, ingress, lost
from twin.drivers.simulated.rehearse import rehearse, run_judged
from twin.errors import InputError
from twin.reports.render.formats import render
from twin.reports.render.run_brief import run_brief

SHOP = "default/Ingress/shop"
CLUSTER = [
    *NODES,
    ingress("shop", "web"),
    *app("web", "c1", calls=["db"]),
    *app("db", "a1", "b1"),
    *app("admin", "a1", "a1"),
    *dns("b2"),
]


def verdict(scenario, fail_on="customer", cluster=CLUSTER, profile="assumeNone: [pdb]"):
    judged = run_judged(b.prepared_of(cluster, profile), b.scenario_of(scenario), 1, fail_on)
    return judged.judgement.verdict


def test_lost_seconds_do_not_shrink_in_a_longer_run():
    short, long = (b.play(CLUSTER, crash("a1", duration=each)) for each in ("2m", "2h"))
    assert 20 < lost(short) == lost(long) < 30
    assert short.judgement.entry_points[0].peak_error_rate == 0.5


def test_a_loss_that_lasts_is_an_error_however_soon_the_run_ends():
    story = b.play(CLUSTER, {"steps": [{"scale": {"workload": "deploy/db", "replicas": 0}}]})
    assert lost(story) < 5
    assert (
        finding(story, "customer-impact").summary == f"leaves {SHOP} failing 100 % of its requests"
    )
    assert story.verdict == "FAIL"


@pytest.mark.parametrize(("limit", "wanted"), [(10, "FAIL"), (30, "PASS")])
def test_an_expectation_replaces_the_default(limit, wanted):
    expect = [{"entryPoint": "Ingress/shop", "maxLostSeconds": limit}]
    story = b.play(CLUSTER, crash("a1", expect=expect, ignore=[{"workload": "deploy/admin"}]))
    assert (story.verdict, "customer-impact" in story.codes) == (wanted, False)


def test_an_expectation_on_no_entry_point_is_refused():
    with pytest.raises(InputError, match=rf'expect\[0\].entryPoint: no entry point.*"{SHOP}"'):
        b.play(CLUSTER, crash("a1", expect=[{"entryPoint": "Ingress/shpo", "maxLostSeconds": 1}]))


@pytest.mark.parametrize(
    ("ignore", "severity"),
    [
        ({"workload": "deploy/kube-dns"}, "error"),
        ({"workload": "deploy/kube-dns", "finding": "customer-impact"}, "info"),
        ({"workload": "Ingress/shop"}, "info"),
    ],
)
def test_to_ignore_a_workload_is_not_to_ignore_its_callers_loss(ignore, severity):
    story = b.play(CLUSTER, crash("b2", ignore=[ignore]))
    assert finding(story, "customer-impact").severity == severity


def test_a_loss_that_an_autoscaler_might_cut_short_is_in_doubt():
    only = {"nodeSelector": {b.ZONE: "a"}}
    autoscaler = app("autoscaler", "c1", container={"image": "x/cluster-autoscaler:1"})
    nodes = b.nodes("a1", "c1")
    cluster = [*nodes, ingress("shop", "web"), *app("web", "a1", **only), *autoscaler]
    story = b.play(cluster, {"steps": [b.DRAIN_A1]})
    assert finding(story, "customer-impact").severity == "unknown"


def test_tiers_follow_the_graph_and_the_profile():
    def tiers(cluster, profile="{}"):
        graph = b.play(cluster, {"duration": "1s"}, profile=profile).run.graph
        return [graph.tier_of(f"default/Deployment/{name}") for name in ("db", "kube-dns", "admin")]

    assert tiers(CLUSTER) == ["customer", "platform", "background"]
    assert tiers([each for each in CLUSTER if each["kind"] != "Ingress"])[1:] == [
        "platform",
        "customer",
    ]
    rules = "tiers: [{namespace: default, tier: background}, {selector: app=admin, tier: customer}]"
    assert tiers(CLUSTER, rules) == ["background", "background", "customer"]


def test_fail_on_customer_passes_over_the_background_but_not_a_drain_that_it_blocks():
    assert (verdict(crash("a1"), "error"), verdict(crash("a1"))) == ("FAIL", "PASS")
    assert verdict(crash("b2")) == "FAIL"
    blocked = [*CLUSTER, b.budget("admin", minAvailable=2)]
    assert verdict({"steps": [b.DRAIN_A1]}, cluster=blocked) == "FAIL"


def test_fail_on_customer_keeps_an_expectation_on_the_background():
    assert verdict(crash("a1", expect=[{"workload": "deploy/admin", "minReady": 1}])) == "FAIL"


def test_a_declared_call_to_no_service_hides_no_loss_and_cannot_pass():
    typo = "behaviors: [{workload: deploy/web, calls: [dbb]}]"
    assert lost(b.play(CLUSTER, crash("a1"), profile=typo)) == lost(b.play(CLUSTER, crash("a1")))
    story = b.play(CLUSTER, crash("a2"), profile=typo)
    assert story.verdict == "UNKNOWN"
    assert "default/dbb, which is no Service" in finding(story, "blind-spot").summary


def test_an_expectation_on_an_entry_point_that_is_down_already_cannot_pass():
    expect = [{"entryPoint": "Ingress/shop", "maxLostSeconds": 30}]
    story = b.play([*NODES, ingress("shop", "web"), b.service("web")], crash("a1", expect=expect))
    assert story.verdict == "UNKNOWN"
    assert "already at time zero" in finding(story, "max-lost-seconds").cause


def test_tiers_and_addons_that_match_nothing_are_named():
    profile = (
        "tiers: [{namespace: defalt, tier: customer}, {selector: app=db, tier: customer}]\n"
        "addons: [{name: ours, match: [{selector: app=dbb}], quorum: {}}]"
    )
    said = b.play(CLUSTER, crash("a2"), profile=profile).run.assumptions
    assert (
        "These match no workload, and so have no effect: the tier of defalt, the add-on ours"
        in said
    )


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ({"backend": {"service": {"name": "web", "port": {"name": "http"}}}}, "PASS"),
        ({"backend": {"service": {"name": "web", "port": {"name": "htp"}}}}, "FAIL"),
        ({"backend": {"service": {"name": "web", "port": {"number": 81}}}}, "FAIL"),
        ({"backnd": {"service": {"name": "web", "port": {"number": 80}}}}, "UNKNOWN"),
    ],
)
def test_a_change_that_breaks_an_ingress_does_not_pass(tmp_path, path, wanted):
    web = app("web", "c1", service={"ports": [{"name": "http", "port": 80}]})
    change = ingress("shop", "web") | {"spec": {"rules": [{"http": {"paths": [path]}}]}}
    cluster = [*NODES, ingress("shop", "web"), *web]
    assert b.rehearse_change(tmp_path, cluster, change, crash("a1")).verdict == wanted


def test_the_text_opens_with_the_entry_point_and_ends_with_the_background():
    rehearsal = rehearse(b.prepared_of(CLUSTER), b.scenario_of(crash("a1", "b2")), [1])
    text = render(run_brief(rehearsal))
    places = [text.index(each) for each in (SHOP, "kube-dns costs", "background error")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "change",
    [
        b.item("v1", "Service", "db", spec={"selector": {"app": "x"}}),
        ingress("shop", "wbe"),
    ],
    ids=["a callee's selector", "an Ingress's backend"],
)
def test_a_change_that_breaks_an_entry_point_fails_and_fixes_nothing(tmp_path, change):
    rehearsal = b.rehearse_change(tmp_path, CLUSTER, change, crash("a1"))
    assert rehearsal.findings[0].id == f"customer-impact:{SHOP}@rollout"
    assert (rehearsal.findings[0].severity, rehearsal.change.of("fixed")) == ("error", [])


@pytest.mark.parametrize(
    ("volume", "warned"),
    [
        ({"name": "data", "emptyDir": {}}, True),
        ({"name": "tmp", "emptyDir": {}}, False),
        ({"name": "data", "emptyDir": {"medium": "Memory"}}, False),
    ],
)
def test_scratch_space_is_no_finding_unless_it_is_expected(volume, warned):
    cluster, steps = [*NODES, *app("web", "a1", "b1", volumes=[volume])], [b.DRAIN_A1]
    assert ("emptydir-lost" in b.play(cluster, {"steps": steps}).codes) == warned
    expecting = {"steps": steps, "expect": [{"finding": "emptydir-lost"}]}
    assert b.play(cluster, expecting).verdict == "PASS"
