"""`twin explain`, from the command line."""

import json
from xml.etree import ElementTree as ET

import pytest

from tests.twin.scheduler import objects as o
from twin.drivers.cli.main import main

CLUSTER = [
    o.node("a1", zone="a"),
    o.node("b1", zone="b"),
    o.node("c1", zone="c", unschedulable=True),
    o.pod("db", "a1", "db", {"cpu": "4"}, affinity=o.avoiding("db")),
    o.pod("huge", requests={"cpu": "9"}) | {"status": {"phase": "Pending"}},
    o.storage_class("disk", zones=["b"]),
]


def workload(kind, **spec):
    template = {"metadata": {"labels": {"app": "new"}}, "spec": o.pod("x")["spec"]}
    spec |= {"selector": {"matchLabels": {"app": "new"}}, "template": template}
    return o.item("apps/v1", kind, "new", spec=spec)


@pytest.fixture
def run(tmp_path, capsys):
    def run(*argv, changes=()):
        for flag, items in (("--snapshot", CLUSTER), ("-f", changes)):
            if items:
                path = tmp_path / f"{len(flag)}.json"
                path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
                argv = *argv, flag, str(path)
        return main(["explain", *argv]), *capsys.readouterr()

    return run


def test_pending_pods_are_the_default_and_one_that_does_not_fit_exits_1(run):
    code, out, _ = run()
    assert code == 1
    assert out.startswith("default/huge cannot be placed now: no node has 9 CPUs free\n")
    assert "  c1    c     node(s) were unschedulable" in out


def test_markdown_and_junit_say_what_the_text_does(run):
    _, out, _ = run("huge", "db", "-o", "markdown")
    assert out.startswith("## default/huge cannot be placed now: no node has 9 CPUs free\n")
    assert "| c1 | c | node(s) were unschedulable |" in out
    suite = ET.fromstring(run("huge", "db", "-o", "junit")[1])
    failed = {case.get("name"): case[0].tag == "failure" for case in suite.iter("testcase")}
    assert failed == {"default/huge": True, "default/db": False}


def test_bound_pod_is_judged_as_if_lifted_off_its_node(run):
    code, out, _ = run("db", "-o", "json")
    (answer,) = json.loads(out)
    assert (code, answer["message"], answer["best"]) == (0, None, ["a1", "b1"])


def test_pods_of_a_change_are_judged_alone_and_with_its_other_objects(run):
    urgent = o.item("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=9)
    whole = {"requests": {"cpu": "4"}}
    pinned = {"nodeSelector": {"kubernetes.io/hostname": "a1"}, "priorityClassName": "urgent"}
    changes = [o.pod("x", **whole), o.pod("y", **whole), o.pod("z", **whole, **pinned), urgent]
    x, y, z = json.loads(run("-o", "json", changes=changes)[1])
    assert x["best"] == y["best"] == ["b1"]
    assert z["preemption"] == {"node": "a1", "victims": ["default/db"]}


@pytest.mark.parametrize(
    ("change", "name", "fitting"),
    [
        (workload("Deployment"), "default/new", ["a1", "b1"]),
        (workload("DaemonSet"), "default/new", ["a1", "b1", "c1"]),
        (
            workload("StatefulSet", volumeClaimTemplates=[o.claim("data", "disk")]),
            "default/new-0",
            ["b1"],
        ),
    ],
)
def test_workload_stands_for_its_next_pod(run, change, name, fitting):
    (answer,) = json.loads(run("-o", "json", changes=[change])[1])
    assert answer["pod"] == name
    assert [node for node, own in answer["nodes"].items() if not own["reasons"]] == fitting


@pytest.mark.parametrize(
    ("name", "error"),
    [("hueg", 'use "default/huge"'), ("other/db", 'use "default/db"'), ("deploy/x", "no workload")],
)
def test_wrong_name_exits_2_with_the_nearest(run, name, error):
    code, out, err = run(name)
    assert (code, out) == (2, "")
    assert error in err


def test_pending_pods_of_a_real_1_31_cluster_get_its_schedulers_words(corpus, capsys):
    assert main(["explain", "--snapshot", str(corpus / "openshift-must-gather"), "-o", "json"]) == 1
    messages = [answer["message"] for answer in json.loads(capsys.readouterr().out)]
    quoted = (corpus / "README.md").read_text().splitlines()
    assert sorted(messages) == sorted(line for line in quoted if line.startswith("0/6 nodes"))
