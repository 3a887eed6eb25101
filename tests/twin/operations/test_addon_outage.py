"""`stopAddon`: the add-on's own outage is a note, and what depends on it is judged as usual."""

import pytest

from tests.twin import builders as b
from tests.twin.addons.installs import controller, finding_on, network, play, scale, stop, with_disk
from tests.twin.application.shop import NODES, SIDECAR, app, dns, failing, finding, ingress
from twin.drivers.studies.fix.candidates import candidate_edits
from twin.errors import InputError

SHOP = [*NODES, ingress("shop", "web"), *app("web", "a1", calls=["api"]), *app("api", "b1")]
DNS = dns("c1", "b2")
METRICS = app("metrics", "c1", labels={"k8s-app": "metrics-server"})


def test_its_pods_stop_serving_turn_unready_and_come_back_without_a_restart():
    story = play([*NODES, *METRICS], stop("metrics-server", 100))
    assert (story.time("notServing"), story.time("unready")) == (0, pytest.approx(2.5, abs=0.5))
    assert story.time("ready") == pytest.approx(100.5, abs=0.5)
    assert not story.rows("restarted")
    assert (story.verdict, story.codes) == ("PASS", {"addon-stopped"})


def test_a_new_pod_does_not_work_either():
    story = play([*NODES, *METRICS], stop("metrics-server"), scale("deploy/metrics", 2))
    assert story.rows("scheduled")
    assert not story.rows("serving")
    assert (story.verdict, story.codes) == ("PASS", {"addon-stopped"})


def test_the_longer_of_two_stops_counts():
    story = play([*NODES, *METRICS], stop("metrics-server", 200), stop("metrics-server", 100))
    assert story.time("serving") > 200


def test_customers_lose_what_needs_it():
    story = play([*SHOP, *DNS], stop("coredns", 100))
    assert [failing(story, second) for second in (50, 110)] == [1, 0]
    impact = finding(story, "customer-impact")
    assert (impact.severity, impact.workload) == ("error", "default/Deployment/kube-dns")
    assert "a step stopped the add-on coredns" in impact.cause
    assert "dark" not in story.codes
    assert "more of them cannot help" in impact.fix
    assert "nothing needed it" not in finding(story, "addon-stopped").cause


def test_an_add_on_that_does_not_come_back_is_an_error():
    crash = {"at": 10, "failNode": {"node": "c1"}}
    story = play([b.node("c1"), b.node("a1", "10m"), *METRICS], stop("metrics-server", 100), crash)
    assert finding_on(story, "metrics", "dark").severity == "error"


def test_an_outage_that_began_before_the_step_is_not_excused():
    crash = {"at": 0, "failNode": {"node": "c1", "for": "2m"}}
    story = play([*NODES, *METRICS], crash, stop("metrics-server", 100) | {"at": 60})
    assert finding_on(story, "metrics", "dark").severity == "error"


@pytest.mark.parametrize(
    ("addon", "objects"), [("kube-proxy", [network("kube-proxy")]), ("coredns", DNS)]
)
def test_it_is_unknown_if_the_twin_cannot_tell_what_depends_on_it(addon, objects):
    story = play([*NODES, *objects], stop(addon, 100))
    assert (story.verdict, story.codes) == ("UNKNOWN", {"addon-stopped", "blind-spot"})


def test_a_sidecar_cannot_be_stopped():
    with pytest.raises(InputError, match="stop istio instead"):
        play([*NODES, *app("web", "a1", sidecar=SIDECAR)], stop("istio-sidecar"))


def test_a_pod_that_merely_carries_an_optional_add_on_is_left_alone():
    logs = {"name": "logs", "image": "fluent-bit:1"}
    cluster = [*NODES, *app("web", "a1", sidecar=logs), *app("logs", "b1", container=logs)]
    story = play(cluster, stop("telemetry"))
    assert [row.owner for row in story.rows("notServing")] == ["Deployment/logs"]
    assert story.verdict == "PASS"


def test_dns_that_is_scaled_to_zero_is_still_on_each_calls_way():
    idle = b.deployment("kube-dns", 0)
    idle["spec"]["template"]["metadata"]["labels"] = {"app": "kube-dns", "k8s-app": "kube-dns"}
    assert play([*SHOP, idle, b.service("kube-dns")]).run.graph.dns == "default/kube-dns"


@pytest.mark.parametrize(("steps", "unneeded"), [([], True), ([b.DRAIN_A1_AT_5S], False)])
def test_the_note_says_if_nothing_needed_it(steps, unneeded):
    cluster = [*b.THREE_NODES, *with_disk("db"), *controller("ebs-controller", "b1")]
    note = finding(play(cluster, stop("csi-controller", 100), *steps), "addon-stopped")
    assert ("nothing needed it in this run, but a drain" in note.cause) is unneeded


def test_no_edit_of_a_stopped_add_on_is_tried():
    cluster, scenario = [*SHOP, *DNS], {"steps": [stop("coredns", 100)]}
    impact = finding(b.play(cluster, scenario), "customer-impact")
    assert not candidate_edits(b.prepared_of(cluster), b.scenario_of(scenario), impact)
