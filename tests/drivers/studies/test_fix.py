"""`twin fix` turns FAIL into PASS, by changes that mend and do not hide."""

import json

import pytest
import yaml

from tests.cluster.player import apply
from tests.drivers.studies import clusters as c
from tests.paths import DISRUPTIONS
from twin.drivers.studies.fix.candidates import candidate_edits
from twin.drivers.studies.fix.choosing import find_fix
from twin.drivers.studies.fix.edits import Edit, files_of, proposal_of
from twin.drivers.studies.fix.goals import Goal
from twin.drivers.studies.fix.proof import Prover
from twin.drivers.studies.runner import Runner
from twin.reports.verdict.judgement import Finding

WEB = "default/Deployment/web"
APPLY = "apply", "--server-side", "--field-manager=twin-fix", "--force-conflicts", "-f"
DRAIN, CRASH = {"drain": {"node": "HOST", "timeout": "5m"}}, {"failNode": {"node": "HOST"}}
SLOW = {"behaviors": [{"selector": "app=web", "readyAfter": "40s"}]}


def staged(tmp_path, items, step, **body):
    """Aim the step at the node of web's first pod."""
    prepared = c.prepared_of(c.write(tmp_path / "cluster.json", items))
    step = json.loads(json.dumps(step).replace("HOST", prepared.base.pods_of(WEB)[0].node))
    return Runner(prepared), c.scenario(steps=[step], **body)


@pytest.mark.parametrize(
    ("case", "change", "cpu"),
    [
        ("drain-blocked", "minAvailable 2 → 1", 0),
        ("drain-single-replica", "replicas 1 → 2", 100),
        ("rollout-deadlock", "roll with maxSurge: 0 and maxUnavailable: 1", 0),
    ],
)
def test_recorded_failure_passes_with_its_fix(study, cli, tmp_path, case, change, cpu):
    folder = DISRUPTIONS / case
    inputs = folder / "scenario.yaml", "--snapshot", folder / "cluster.json.gz", "--assume-none=pdb"

    code, found = study("fix", *inputs, "--out", tmp_path)

    assert (code, found["proven"], found["before"]["verdict"]) == (0, True, "FAIL")
    assert [each["change"] for each in found["changes"]] == [change]
    assert found["cost"]["cpuMillicores"] == cpu
    assert cli("run", *inputs, "-f", tmp_path / "fix.yaml", "--runs=8")[0] == 0


def test_nothing_is_proven_by_drains_that_are_unknown(study):
    folder = DISRUPTIONS / "rollout-deadlock"

    _, found = study("fix", folder / "scenario.yaml", "--snapshot", folder / "cluster.json.gz")

    assert (found["proven"], found["drains"]["unknown"]) == (False, ["a1", "b1", "c1"])


@pytest.mark.parametrize(
    ("objects", "step", "body", "expected"),
    [
        pytest.param(
            [c.workload("web", 3, c.preferring("n0"))], DRAIN, SLOW, ["add it"], id="no budget"
        ),
        pytest.param(
            [c.workload("web", 2, c.preferring("n0"))],
            CRASH,
            {},
            ["spread its pods"],
            id="together",
        ),
        pytest.param(
            [c.workload("web", 1), c.budget("web", minAvailable=1)],
            DRAIN,
            SLOW,
            ["replicas 1 → 2"],
            id="a budget is not opened on an only pod",
        ),
        pytest.param(
            [c.workload("web", 2, c.apart("web"))],
            CRASH,
            {"expect": [{"workload": "deploy/web", "recoversWithin": "2m"}]},
            ["tolerationSeconds"],
            id="slow to leave",
        ),
        pytest.param(
            [c.workload("web", 6, c.spread("web", c.ZONE)), c.budget("web")],
            DRAIN,
            {},
            ["nodeTaintsPolicy"],
            id="spread counts the cordoned node",
        ),
        pytest.param(
            [c.workload("web", 3, cpu="5")],
            DRAIN,
            {"expect": [{"workload": "deploy/web", "recoversWithin": "2m"}]},
            ["one more node"],
            id="no room",
        ),
    ],
)
def test_each_kind_of_weakness_gets_its_change(tmp_path, objects, step, body, expected):
    runner, scenario = staged(tmp_path, [*c.nodes(3), *objects], step, **body)

    fix = find_fix(runner, scenario, [1, 2])

    assert (fix.before.verdict, fix.proven) == ("FAIL", True)
    assert len(fix.amendments) == len(expected)
    assert all(words in each.change for words, each in zip(expected, fix.amendments, strict=True))
    # A machine is not for kubectl to apply.
    assert list(fix.files) == ["more-nodes.yaml" if "one more node" in expected else "fix.yaml"]


def test_pre_stop_sleep_is_offered_though_its_own_rollout_fails_requests_once_more(tmp_path):
    items = [*c.nodes(3), c.workload("web", 2), c.service("web")]
    traffic = [{"service": "web", "rate": 100}]
    runner, scenario = staged(
        tmp_path, items, {"rolloutRestart": {"workload": WEB}}, traffic=traffic
    )

    fix = find_fix(runner, scenario, [1, 2])

    assert any("preStop" in each.change for each in fix.amendments)
    assert [each.finding.id for each in fix.unfixed] == ["error-rate:default/Service/web@rollout"]
    assert (fix.after.verdict, fix.proven) == ("FAIL", False)


def test_moving_a_pod_out_of_the_way_is_no_fix(tmp_path):
    runner, scenario = staged(
        tmp_path, [*c.nodes(3), c.workload("web", 1, c.preferring("n0"))], CRASH
    )
    spec = {"template": {"spec": {"nodeSelector": {c.HOSTNAME: "n1"}}}}
    away = {"template": {"spec": c.preferring("n1")}}
    prover, goal = Prover(runner, scenario, [1], "error"), Goal(frozenset({f"dark:{WEB}"}), [WEB])

    def objection(spec):
        proposal = proposal_of([Edit(WEB, "place", "", {"spec": spec})])
        outcomes = runner.run(prover.trials(proposal, [1]))
        assert outcomes[0].judgement.verdict == "PASS"
        return prover.elsewhere(
            proposal, outcomes, goal, prover.hosts(proposal, outcomes, goal)
        ).objection

    assert objection(away).startswith("it only moves the trouble to n1")
    assert objection(spec).startswith("in a drain of n1, it causes another")


def test_change_that_holds_on_its_own_nodes_is_rejected_by_a_drain_of_another(tmp_path):
    # A second web pod takes the only room that a big pod could move to.
    big = c.workload("big", 2, {"nodeSelector": {"size": "large"}} | c.preferring("n0"), cpu="6")
    web = c.workload("web", 1, c.preferring("small"), cpu="3")
    large = c.nodes(3, labels={"size": "large"})
    runner, scenario = staged(tmp_path, [*large, c.node("small", cpu="4"), big, web], CRASH)

    fix = find_fix(runner, scenario, [1])

    (unfixed,) = fix.unfixed
    reasons = {each.changes: each.reason for each in unfixed.rejected}
    assert reasons[f"{WEB}: replicas 1 → 2",].startswith("in a drain of n0, it causes another")
    assert not fix.amendments


def test_every_node_is_drained_once_for_all_the_changes_together(tmp_path):
    pinned = {"nodeSelector": {"size": "large"}}
    others = [c.node(f"other-{i}") for i in range(2)]
    items = [*c.nodes(2, labels={"size": "large"}), *others]
    items += (c.workload(name, 1, pinned) for name in ("web", "api", "db", "queue"))
    runner, scenario = staged(tmp_path, items, CRASH)
    run, drained = runner.run, []

    def noting_drains(trials):
        drained.extend(each.scenario.steps[0].action.node for each in trials)
        return run(trials)

    runner.run = noting_drains
    fix = find_fix(runner, scenario, [1])

    assert (fix.proven, len(fix.amendments), fix.drained) == (True, 2, 4)
    # A node that none of them ever runs on is drained without the changes, and with them.
    assert drained.count("other-0") == 2


def test_failure_that_only_needs_time_gets_no_change_and_no_pass(study, tmp_path):
    template = c.workload("web")["spec"]["template"]
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "controller": True}
    web = c.workload("web", 2, kind="StatefulSet")
    web["metadata"]["uid"] = "web"
    # Its second pod has yet to be created.
    pod = c.item("v1", "Pod", "web-0", spec=template["spec"] | {"nodeName": "n0"}, status=ready)
    pod["metadata"] |= {"labels": {"app": "web"}, "ownerReferences": [owner]}
    snapshot = c.write(tmp_path / "cluster.json", [*c.nodes(3), web, pod])

    code, found = study("fix", "node-failure", "--set=node=n0", "--snapshot", snapshot, "--seed=1")

    assert (code, found["changes"]) == (1, [])


def test_what_no_change_mends_stays_a_failure(study, tmp_path):
    snapshot = DISRUPTIONS / "game-day" / "cluster.json.gz"

    code, found = study(
        "fix",
        "crash-loop",
        "--set=selector=app=web",
        "--snapshot",
        snapshot,
        "--seed=1",
        "--out",
        tmp_path,
    )

    assert (code, found["changes"], bool(found["unfixed"])) == (1, [], True)
    assert not (tmp_path / "fix.yaml").exists()


def test_real_api_server_takes_every_kind_of_edit_and_keeps_the_rest(start_control_plane, tmp_path):
    plane = start_control_plane()
    pod = c.spread("web", c.ZONE) | c.apart("web") | {"tolerations": [{"operator": "Exists"}]}
    objects = [c.workload("web", 2, pod, strategy={"type": "Recreate"}), c.workload("api", 2)]
    objects[0]["spec"]["template"]["spec"]["containers"][0]["command"] = ["serve"]
    objects.append(c.budget("web", minAvailable="100%"))
    plane.kubectl("apply", "-f", c.write(tmp_path / "own.json", objects))
    prepared = c.prepared_of(c.write(tmp_path / "cluster.json", [*c.nodes(3), *objects]))
    steps = [
        {"rolloutRestart": {"workload": WEB}},
        {"drain": {"node": "n0"}},
        {"failNode": {"node": "n1"}},
    ]
    scenario = c.scenario(steps=steps, traffic=[{"service": "web", "rate": 1}])
    budgets = ("default/PodDisruptionBudget/web",)
    edits = {
        (edit.ref, edit.text): edit
        for ref in (WEB, "default/Deployment/api")
        for category in ("anti-affinity", "topology-spread")
        for edit in candidate_edits(
            prepared, scenario, Finding("x", "error", ref, "", category=category, objects=budgets)
        )
    }
    assert len({edit.field for edit in edits.values()}) == 10

    for edit in edits.values():
        text = files_of([edit])["fix.yaml"]
        (tmp_path / "fix.yaml").write_text(text)
        stored = json.loads(
            plane.kubectl(*APPLY, tmp_path / "fix.yaml", "--dry-run=server", "-ojson")
        )
        assert yaml.safe_load(text)["spec"].keys() <= stored["spec"].keys()
        if edit.ref == WEB:
            assert stored["spec"]["template"]["spec"]["containers"][0]["command"] == ["serve"]
        elif edit.ref in budgets:
            plane.kubectl(
                "apply", "--server-side", "--force-conflicts", "-f", tmp_path / "fix.yaml"
            )
            assert json.loads(plane.kubectl("get", "pdb/web", "-ojson"))["spec"]["selector"]


def test_fix_unblocks_a_real_drain(start_cluster, study, tmp_path):
    cluster = start_cluster("a:1", "b:1")
    web = c.workload("web", 2)
    web["spec"]["template"]["spec"]["containers"][0]["image"] = "lab.local/busybox:1"
    apply(cluster, [web, c.budget("web", minAvailable=2)], [])
    cluster.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    node = cluster.kubectl("get", "pods", "-o", "jsonpath={.items[0].spec.nodeName}")
    dump = cluster.kubectl("get", "nodes,pods,deploy,rs,pdb", "-A", "-o", "json")
    (snapshot := tmp_path / "cluster.json").write_text(dump)
    drain = "drain", node, "--ignore-daemonsets"
    with pytest.raises(RuntimeError, match="disruption budget"):
        cluster.kubectl(*drain, "--timeout=3s")
    cluster.kubectl("uncordon", node)

    code, _ = study(
        "fix", "drain", f"--set=node={node}", "--snapshot", snapshot, "--out", tmp_path / "out"
    )
    cluster.kubectl(*APPLY, "-", stdin=(tmp_path / "out" / "fix.yaml").read_text())

    assert code == 0
    cluster.kubectl(*drain, "--timeout=90s")
    assert node not in cluster.kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}")
