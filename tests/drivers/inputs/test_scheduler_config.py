"""Reading a KubeSchedulerConfiguration, and users' plugins."""

import json
import pickle
import tomllib

import numpy as np
import pytest

from tests.paths import ROOT
from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import node, pod
from twin.drivers.cli.main import main
from twin.drivers.inputs.scheduler_config import ENTRY_POINT_GROUP, read_scheduler_config
from twin.errors import InputError
from twin.scheduler.config import SchedulerConfig, SchedulerProfile
from twin.scheduler.plugin import Filter, Rejection, Score

EXAMPLE = ROOT / "examples" / "plugins"
HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


@pytest.fixture
def read(tmp_path):
    def read(text, header=HEADER):
        (tmp_path / "s.yaml").write_text(header + text)
        return read_scheduler_config(tmp_path / "s.yaml")

    return read


@pytest.fixture
def installed_example(tmp_path, monkeypatch):
    """What pip would leave behind for the example's own pyproject.toml."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    points = [f"{k} = {v}" for k, v in project["entry-points"][ENTRY_POINT_GROUP].items()]
    info = tmp_path / "example-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: example\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join([f"[{ENTRY_POINT_GROUP}]", *points]))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)


def args(plugin, text):
    return f"profiles:\n- pluginConfig:\n  - name: {plugin}\n    args:\n      {text}\n"


def test_bare_file_gives_the_defaults(read):
    config = read("leaderElection: {leaderElect: true}\nprofiles:\n")
    assert config == SchedulerConfig()


def test_profile_overrides_the_percentage_and_the_client_sets_the_pace(read):
    config = read(
        "percentageOfNodesToScore: 20\nclientConnection: {qps: 2, burst: 1}\n"
        "profiles: [{schedulerName: a}, {schedulerName: b, percentageOfNodesToScore: 0}]"
    )
    assert [profile.percentage_of_nodes_to_score for profile in config.profiles] == [20, 0]
    config = pickle.loads(pickle.dumps(config))
    pods = (pod(f"p{i}", schedulerName="b") for i in range(5))
    assert 2000 < Bench(node("n"), config=config).create(*pods).clock.now_ms < 2100


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("profile: []", 's.yaml:3: profile: no field "profile"; use "profiles"'),
        ("percentageOfNodesToScore: 101", "s.yaml:3: percentageOfNodesToScore: .* 100"),
        ("profiles: [{schedulerName: a}, {schedulerName: a}]", r"profiles\[1\].schedulerName"),
        (
            "profiles:\n- plugins:\n    score:\n      disabled: [{name: ImageLocalty}]",
            r's.yaml:6: profiles\[0\].plugins.score.disabled\[0\].name: .* use "ImageLocality"',
        ),
        ("profiles: [{plugins: {score: {enabled: [{name: NodePorts}]}}}]", "not a score plugin"),
        (args("NodeResourcesFit", "scoringStrategy: {type: Most}"), 's.yaml:7: .*"MostAllocated"'),
        (
            args("NodeResourcesFit", "scoringStrategy: {type: RequestedToCapacityRatio}"),
            "shape: is missing",
        ),
        (args("PodTopologySpread", "defaultConstraints: [{maxSkew: 1}]"), "defaultingType: List"),
        (args("NodeAffinity", "addedAffinity: {required: {}}"), "addedAffinity.required: is not"),
    ],
)
def test_mistake_is_named_with_its_place(read, text, error):
    with pytest.raises(InputError, match=error):
        read(text)


@pytest.mark.parametrize(
    "text", ["", "[1]", "kind: ConfigMap", "{{", "kind: KubeSchedulerConfiguration"]
)
def test_other_files_are_refused(read, text):
    with pytest.raises(InputError, match=r"s\.yaml"):
        read(text, header="")


def test_unknown_plugin_is_a_doubt(read):
    config = read("profiles: [{plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}}]")
    bench = Bench(node("a"), config=config).create(pod("web"))
    assert "Coscheduling" in bench.doubts["unmodelled-plugin"].summary


def test_extender_is_a_doubt_only_for_the_pods_that_it_manages(read):
    config = read("extenders: [{managedResources: [{name: x.io/gpu, ignoredByScheduler: true}]}]")
    bench = Bench(node("a"), config=config).create(pod("web"), pod("ml", requests={"x.io/gpu": 1}))
    assert bench.doubts["unmodelled-plugin"].workload == "default/Pod/ml"
    assert len(bench.world.history.doubts) == 1
    assert bench["ml"].node == "a"


@pytest.mark.usefixtures("installed_example")
def test_cpu_usage_score_turns_the_choice_to_the_calm_node(capsys):
    command = ["explain", "--snapshot", str(EXAMPLE / "cluster.yaml"), "-o", "json"]
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)[0]["best"] == ["busy"]
    assert main([*command, "--scheduler-config", str(EXAMPLE / "scheduler.yaml")]) == 0
    (answer,) = json.loads(capsys.readouterr().out)
    assert (answer["best"], answer["doubts"]) == (["calm"], [])
    assert answer["nodes"]["calm"]["scores"]["CpuUsageScore"] == 5 * 90


@pytest.mark.usefixtures("installed_example")
def test_plugin_that_refuses_its_arguments_is_bad_input(read):
    with pytest.raises(InputError, match=r"CpuUsageScore .* did not load: its one argument"):
        read("profiles: [{plugins: {score: {enabled: [{name: CpuUsageScore}]}}}]")


class OnePodPerNode(Filter):
    name = "OnePodPerNode"

    def filter(self, pod, cluster):
        taken = [bool(cluster.pods_on(row)) for row in range(cluster.nodes.size)]
        return [Rejection("node(s) were taken", np.array(taken))]


class TooEager(Score):
    name = "TooEager"

    def score(self, pod, cluster, rows):
        return 101


def test_users_filter_takes_part_in_messages_retries_and_preemption():
    config = SchedulerConfig((SchedulerProfile(filters=(OnePodPerNode(),)),))
    bench = Bench(node("a"), pod("x", "a"), config=config).create(pod("web"))
    assert "1 node(s) were taken" in bench["web"].unschedulable
    assert bench.remove("x")["web"].node == "a"
    assert bench.create(pod("api", priority=9))["web"].terminating


def test_score_out_of_range_names_its_plugin():
    profile = SchedulerProfile(scores=((TooEager(), 1),), installed=frozenset({"TooEager"}))
    with pytest.raises(InputError, match="TooEager"):
        Bench(node("a"), node("b"), config=SchedulerConfig((profile,))).create(pod("web"))
