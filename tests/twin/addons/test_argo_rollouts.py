"""Argo's Rollouts: their strategies, as steps and as proposed changes."""

import json

import pytest

from tests.drivers.studies.clusters import prepared_of
from tests.twin import builders as b
from tests.twin.addons.installs import play, scale, stop
from tests.twin.addons.rollouts import ARGO, HASH, canary, found, referring, rollout
from tests.twin.apiserver.policies import policy
from tests.twin.application.shop import app
from tests.twin.controllers.autoscalers import autoscaler
from twin.addons.argo.stages import stages
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.manifests.writing import dump_manifests
from twin.drivers.inputs.snapshot.decoding import decode
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.drivers.simulated.prepared import roll_out
from twin.drivers.simulated.rehearse import run_judged
from twin.errors import InputError
from twin.graph import Call

WEB = "Rollout/web"
IDLE = {"steps": []}
NEW = {"image": "app:2"}
BLUE_GREEN = {"blueGreen": {"activeService": "web"}}
BUMP = {"spec": {"template": {"spec": {"containers": [{"name": "main", **NEW}]}}}}
UPDATE = {"at": 1, "patch": {"object": WEB, "patch": BUMP}}
RESTART = {"at": 1, "rolloutRestart": {"workload": WEB}}


def cluster(*objects):
    return [*b.TWO_NODES, b.service("web"), *objects]


def changed(folder, objects, *change):
    return b.rehearse_change(folder, cluster(*objects), change, IDLE)


def ready_range(story, start):
    """The fewest and the most pods that were Ready and not terminating."""
    counts = [start]
    for row in story.run.timeline:
        if row.owner == WEB and row.event in ("ready", "terminating"):
            counts.append(counts[-1] + (1 if row.event == "ready" else -1))
    return min(counts), max(counts)


@pytest.mark.parametrize(
    ("replicas", "weight", "surge", "sizes"),
    [
        (10, 10, "25%", (1, 9)),
        (10, 5, "25%", (1, 10)),
        (10, 5, 0, (1, 9)),
        (10, 41, 0, (4, 6)),
        (10, 99, "25%", (10, 1)),
        (4, 100, "25%", (4, 0)),
        (1, 25, "25%", (1, 1)),
        (1, 25, 0, (0, 1)),
    ],
)
def test_a_weight_becomes_the_nearest_share_of_pods(replicas, weight, surge, sizes):
    spec = decode(rollout(canary({"setWeight": weight}, maxSurge=surge), replicas)).spec
    assert stages(spec, at_once=False)[0][:2] == sizes


def test_a_canary_waits_at_each_step_for_its_pause():
    strategy = canary({"setWeight": 25}, {"pause": {"duration": "5m"}})
    story = play(cluster(rollout(strategy)), UPDATE)
    first, *others = story.times("created", WEB)
    assert len(others) == 3
    assert others[0] - story.times("ready", WEB)[0] == pytest.approx(300, abs=1)
    assert first < 2 < 300 < story.time("rolloutFinished")
    assert (story.verdict, "promoted" in story.assumptions) == ("PASS", False)


@pytest.mark.parametrize(("surge", "unavailable", "least"), [(1, 0, 4), (0, 1, 3), (0, "50%", 2)])
def test_a_canary_keeps_within_its_limits(surge, unavailable, least):
    story = play(cluster(rollout(canary(maxSurge=surge, maxUnavailable=unavailable))), UPDATE)
    assert ready_range(story, 4) == (least, 4 + surge)
    assert (len(story.rows("created", WEB)), len(story.rows("rolloutFinished"))) == (4, 1)


@pytest.mark.parametrize("step", [{"pause": {}}, {"analysis": {"templates": []}}])
def test_promotion_is_assumed_and_said(step):
    story = play(cluster(rollout(canary({"setWeight": 50}, step))), UPDATE)
    assert story.time("rolloutFinished") < 30
    assert "promoted at once: default/Rollout/web" in story.assumptions


ROUTED = canary(
    {"setWeight": 25}, stableService="web", canaryService="next", trafficRouting={"nginx": {}}
)


@pytest.mark.parametrize("strategy", [BLUE_GREEN, ROUTED])
def test_a_whole_second_set_comes_up_before_the_old_one_goes(strategy):
    objects = cluster(rollout(strategy), b.service("next") | {"spec": b.service("web")["spec"]})
    story = play(objects, UPDATE, traffic=[{"service": "web", "rate": 100}])
    assert ready_range(story, 4) == (4, 8)
    delay = story.times("terminating", WEB)[0] - story.times("ready", WEB)[-1]
    assert (delay, story.failed_requests) == (pytest.approx(30, abs=1), 0)


@pytest.mark.parametrize(("cpu", "switches"), [("100m", True), ("64", False)])
def test_the_active_service_switches_only_to_a_whole_set(tmp_path, cpu, switches):
    prepared = b.prepared_of(cluster(rollout(BLUE_GREEN)))
    path = tmp_path / "change.json"
    # The Service is applied again too, as a chart would, and so loses its hash.
    path.write_text(json.dumps([rollout(BLUE_GREEN, cpu=cpu, container=NEW), b.service("web")]))
    after, _ = roll_out(prepared, read_manifests([path]), b.scenario_of(IDLE), 1)
    store = after.base.store
    selected = store.selected("default", store.services["default/web"].selector)
    images = [pod.template.spec.containers[0].image for pod in selected]
    assert images == ["app:2" if switches else "app:1"] * 4


@pytest.mark.parametrize(("strategy", "verdict"), [(canary(), "PASS"), (BLUE_GREEN, "FAIL")])
def test_blue_green_needs_room_for_twice_the_pods(tmp_path, strategy, verdict):
    before, after = (rollout(strategy, cpu="1200m", container=c) for c in (None, NEW))
    assert changed(tmp_path, [before], after).verdict == verdict


@pytest.mark.parametrize("before", [[rollout()], found("h", "h", "h", "h"), []])
def test_a_change_is_judged_by_whether_its_pods_can_run(tmp_path, before):
    assert changed(tmp_path, before, rollout(container=NEW)).verdict == "PASS"
    kept = dump_manifests(read_manifests([tmp_path / "change.yaml"]), "")
    assert b.rehearse_change(tmp_path, cluster(*before), kept, IDLE).verdict == "PASS"
    assert changed(tmp_path, before, rollout(cpu="64")).verdict == "FAIL"


def test_an_unchanged_manifest_starts_nothing_and_replicas_only_scale(tmp_path):
    for replicas, created in ((4, 0), (6, 2)):
        story = b.Story(*changed(tmp_path, [rollout()], rollout(replicas=replicas)).rollout)
        assert (len(story.rows("created")), story.rows("terminating")) == (created, [])


def test_a_workload_ref_follows_its_deployment(tmp_path):
    before = [b.deployment("web", 0), referring()]
    good = changed(tmp_path, before, b.deployment("web", 0, container=NEW), referring())
    assert (good.verdict, len(b.Story(*good.rollout).rows("ready", WEB))) == ("PASS", 2)
    assert changed(tmp_path, before, b.deployment("web", 0, cpu="64")).verdict == "FAIL"
    assert not b.Story(*changed(tmp_path, before, referring()).rollout).rows("created")
    own = changed(tmp_path, before, b.item(ARGO, "Rollout", "web", **BUMP))
    assert (own.verdict, "template of Deployment/web" in own.findings[0].cause) == ("FAIL", True)


@pytest.mark.parametrize("before", [[rollout()], []])
def test_a_rollout_that_names_no_real_service_fails(tmp_path, before):
    broken = rollout({"blueGreen": {"activeService": "nope"}}, container=NEW)
    rehearsal = changed(tmp_path, before, broken)
    assert rehearsal.verdict == "FAIL"
    assert 'names the Service "nope"' in rehearsal.findings[0].cause


@pytest.mark.parametrize(
    ("before", "change", "why"),
    [
        ([rollout()], rollout(canary({"experiment": {}}), container=NEW), "its experiment"),
        ([rollout()], rollout(canary(antiAffinity={"x": {}}), container=NEW), "its antiAffinity"),
        ([rollout()], rollout(canary(fromTheFuture=1), container=NEW), "its fromTheFuture"),
        ([rollout()], rollout({"type": "Recreate"}, container=NEW), "its strategy is not known"),
        (found("h"), b.item(ARGO, "Rollout", "web", **BUMP), "its strategy is not known"),
        ([b.deployment("web", 2)], referring(scaleDown="onsuccess"), "scales Deployment/web down"),
    ],
)
def test_what_is_not_modelled_is_unknown(tmp_path, before, change, why):
    rehearsal = changed(tmp_path, before, change)
    assert rehearsal.verdict == "UNKNOWN"
    assert why in rehearsal.findings[0].summary


@pytest.mark.parametrize(
    ("strategy", "problem"),
    [
        (canary({"setWeight": 101}), "must be between 0 and 100"),
        (canary({"pause": {"duration": "soon"}}), "is not a duration"),
        (canary(maxSurge=0, maxUnavailable=0), "cannot be 0 when maxSurge is 0"),
        (canary(maxSurg=1), 'use "maxSurge"'),
        (canary() | BLUE_GREEN, "has both"),
        ({"blueGreen": {}}, "activeService: is required"),
        (canary({}), "must do one thing"),
        (canary({"setWeight": 5, "pause": {}}), "must do one thing"),
        (canary(trafficRouting={"nginx": {}}), "stableService: is required"),
        (canary(scaleDownDelaySeconds=5), "needs trafficRouting"),
    ],
)
def test_an_invalid_strategy_is_refused(tmp_path, strategy, problem):
    with pytest.raises(InputError, match=problem):
        changed(tmp_path, [], rollout(strategy))


def test_an_update_in_the_snapshot_stays_at_its_step():
    story = play(cluster(*found("old", "old", "old", "new"), b.stored(rollout())))
    assert (story.run.timeline, "stay at their step" in story.assumptions) == ([], True)


def test_an_autoscaler_scales_it():
    target = {"apiVersion": ARGO, "kind": "Rollout", "name": "web"}
    load = {
        "behaviors": [{"selector": "app=web", "cpuPerRequest": "1m"}],
        "traffic": [{"service": "web", "rate": 400}],
    }
    story = play(cluster(rollout(), autoscaler(scaleTargetRef=target)), {"wait": 120}, **load)
    assert [row.detail for row in story.rows("desired", WEB)] == ["8"]
    assert len(story.rows("ready", WEB)) == 4


def test_a_restart_evicts_and_does_not_surge():
    story = play(cluster(rollout()), RESTART)
    assert (ready_range(story, 4), len(story.rows("created", WEB))) == ((3, 4), 4)
    assert story.time("rolloutFinished") >= story.times("ready", WEB)[-1]
    assert "dark" in play(cluster(rollout(replicas=1)), RESTART).codes


def test_a_budget_holds_a_restart_until_it_allows_one():
    objects = cluster(rollout(), b.budget("web", minAvailable=4))
    story = play(objects, RESTART)
    assert (story.rows("terminating"), "rollout-stuck" in story.codes) == ([], True)
    story = play(objects, RESTART, {"at": 100, "delete": {"object": "pdb/web"}})
    assert story.times("terminating", WEB)[0] == pytest.approx(121, abs=1)


@pytest.mark.parametrize("step", [UPDATE, RESTART, scale(WEB, 5)])
def test_nothing_moves_while_the_controller_is_down(step):
    operator = app("operator", "b1", container={"image": "argo-rollouts:1"})
    story = play(cluster(rollout(), *operator), stop("argo-rollouts", 100), step)
    assert 100 < story.times("created", WEB)[0] < 125


def test_deleting_it_deletes_its_pods():
    story = play(cluster(rollout()), {"delete": {"object": WEB}})
    assert len(story.rows("terminating", WEB)) == 4


def test_an_operators_kind_cannot_restart_and_says_what_can():
    pod = b.found_pod("db-1", "a1", ("postgresql.cnpg.io/v1", "Cluster", "db"))
    with pytest.raises(InputError, match=r"its operator decides .* \{pod: default/db-1\}"):
        play(cluster(pod), {"rolloutRestart": {"workload": "Cluster/db"}})


@pytest.mark.parametrize(("image", "verdict"), [("app:2", "PASS"), ("app:bad", "FAIL")])
def test_its_new_pods_are_held_to_admission_policies(tmp_path, image, verdict):
    tagged = "object.spec.containers.all(c, !c.image.endsWith(':bad') && !has(c.command))"
    before = [rollout(), *policy("tagged", tagged)]
    assert changed(tmp_path, before, rollout(container={"image": image})).verdict == verdict


def saved(objects, folder):
    path = folder / "cluster.json"
    write_snapshot(b.prepared_of(objects).base.snapshot, path)
    return path


def test_a_saved_snapshot_keeps_the_strategy(tmp_path):
    path = saved(cluster(rollout(BLUE_GREEN)), tmp_path)
    story = b.Story(*run_judged(prepared_of(path), b.scenario_of({"steps": [UPDATE]}), 1))
    assert ready_range(story, 4) == (4, 8)


def test_a_snapshot_that_kept_only_its_count_still_scales(tmp_path):
    path = saved(cluster(rollout()), tmp_path)
    document = json.loads(path.read_text())
    next(each for each in document["items"] if each["kind"] == "Rollout")["spec"] = {"replicas": 4}
    path.write_text(json.dumps(document))
    scenario = b.scenario_of({"steps": [scale(WEB, 5)]})
    story = b.Story(*run_judged(prepared_of(path), scenario, 1))
    assert (len(story.rows("ready", WEB)), story.verdict) == (1, "PASS")


def test_the_calls_of_a_referenced_template_are_the_rollouts():
    calling = b.deployment("web", 0, container={"env": [{"name": "DB_HOST", "value": "db:80"}]})
    story = play(cluster(calling, referring(), b.deployment("db"), b.service("db")))
    assert Call("default/Rollout/web", "default/db", "inferred", port=80) in story.run.graph.calls


@pytest.mark.parametrize(
    ("before", "folder", "verdict"),
    [([rollout()], "inputs", "UNKNOWN"), ([], "inputs", "UNKNOWN"), ([rollout()], "mine", "PASS")],
)
def test_a_stored_placeholder_is_no_patch(tmp_path, before, folder, verdict):
    (stored := tmp_path / folder).mkdir()
    (stored / "snapshot.json.gz").touch()
    patch = {"apiVersion": ARGO, "kind": "Rollout", "spec": {"replicas": 1}}
    patch["metadata"] = {"name": "web", "namespace": "default"}
    assert changed(stored, before, patch).verdict == verdict


@pytest.mark.parametrize(("node", "verdict"), [("a1", "UNKNOWN"), ("b1", "PASS")])
def test_preview_pods_do_not_vouch_for_those_in_service(node, verdict):
    pods, active = found("old", "old", "new", "new"), b.service("web")
    for pod in pods[2:]:
        pod["spec"]["nodeName"] = "b1"
    active["spec"]["selector"] = {"app": "web", HASH: "old"}
    objects = [*b.TWO_NODES, active, *pods, b.stored(rollout(BLUE_GREEN, 2))]
    assert play(objects, {"failNode": {"node": node}}).verdict == verdict

    active["spec"]["type"] = "LoadBalancer"
    errors = play(objects, {"failNode": {"node": node}}).judgement.of("error")
    assert [each.category for each in errors] == ["co-located"] * (node == "a1")


@pytest.mark.parametrize(("name", "verdict"), [("web", "UNKNOWN"), ("api", "PASS")])
def test_a_rollout_that_was_not_collected_may_follow_a_deployment(tmp_path, name, verdict):
    before = [*found("h", "h"), b.stored(b.deployment(name, 0))]
    assert changed(tmp_path, before, b.deployment(name, 0, cpu="64")).verdict == verdict


@pytest.mark.parametrize(("name", "why"), [("nope", "does not exist"), ("api", "lack the label")])
def test_a_wrong_service_fails_though_the_template_stays(tmp_path, name, why):
    before = [rollout(BLUE_GREEN), b.service("api")]
    rehearsal = changed(tmp_path, before, rollout({"blueGreen": {"activeService": name}}))
    assert (rehearsal.verdict, why in rehearsal.findings[0].cause) == ("FAIL", True)


def test_a_patch_with_an_invalid_step_is_refused():
    patch = {"patch": {"object": WEB, "patch": {"spec": {"strategy": canary({})}}}}
    assert play(cluster(rollout()), patch).verdict == "FAIL"


@pytest.mark.parametrize(("year", "restarted"), [(1990, 0), (2190, 4)])
def test_only_pods_from_before_restart_at_are_restarted(tmp_path, year, restarted):
    change = rollout(own={"restartAt": f"{year}-01-01T00:00:00Z"})
    story = b.Story(*changed(tmp_path, [rollout()], change).rollout)
    assert len(story.rows("terminating")) == restarted


def test_advice_on_a_change_goes_by_what_the_change_leaves(tmp_path):
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}}}
    change = rollout(canary(maxUnavailable="100%", maxSurge=0), container=NEW | probe)
    rehearsal = changed(tmp_path, [rollout(canary(maxUnavailable=0))], change)
    assert rehearsal.findings[0].fix == "roll with maxUnavailable: 0"
