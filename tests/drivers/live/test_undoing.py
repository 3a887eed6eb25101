"""Changes to a real API server are undone from the journal alone, and only our own."""

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.shop import APPS, NODES, PASSWORD, WEB
from tests.files import files_with, write
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.live import journal_copy
from twin.drivers.live.changes import Changer, NotUndoableError
from twin.drivers.live.client import ApiError, connect
from twin.drivers.live.commands import Commands, StoppedError
from twin.drivers.live.gameday.handlers import HANDLERS
from twin.drivers.live.gameday.targets import Target
from twin.drivers.live.journal import FORMAT, Header, Journal
from twin.drivers.live.lock import Lock
from twin.drivers.live.resources import RESOURCES, Address
from twin.drivers.live.restoring import cluster_uid, restore
from twin.errors import InputError
from twin.scenarios import actions as a


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = shop.open_shop(start_control_plane)
    plane.create(shop.workload("db", 1, "StatefulSet"))
    plane.create(shop.budget("web", minAvailable=1))
    until(lambda: plane.get(f"{APPS}/controllerrevisions")["items"])
    return plane


class Game:
    def __init__(self, plane, folder):
        self.folder = folder / "run"
        self.folder.mkdir()
        self.cluster = connect(plane.kubeconfig, None)
        header = Header(FORMAT, "game", "", "test", cluster_uid(self.cluster))
        self.journal = Journal(header)
        self.journal.keep_in(self.folder)
        self.changer = Changer(self.cluster, self.journal)

    def do(self, target, action, manifest=None):
        step = HANDLERS[type(action)](1, None, action)
        step.patch_one(self.changer, Target(target, address(target), manifest))

    def apply(self, body):
        (manifest,) = read_manifests([write(self.folder.parent / "manifest.json", body)])
        self.do(f"{manifest.kind}/{manifest.name}", a.Apply(file="x"), manifest)

    def undo(self):
        self.journal.close()
        self.journal = Journal.reopen(self.folder)
        return restore(self.journal, lambda: self.cluster, Commands(1), 0)


def address(text):
    kind, name = text.split("/")
    return Address(RESOURCES[kind], "default", name)


@pytest.fixture
def game(plane, tmp_path):
    game = Game(plane, tmp_path)
    yield game
    game.journal.close()


def scale(replicas):
    return a.Scale(workload="Deployment/web", replicas=replicas)


def patch(body):
    return a.Patch(object="Deployment/web", patch=body)


def test_every_kind_of_change_is_undone_and_no_secret_is_stored(plane, game):
    before = shop.state(plane)
    with Lock(game.cluster, game.journal) as lock:
        lock.acquire(game.folder)
    game.do("Node/n1", a.Cordon(node="n1"))
    game.do("Node/n1", a.AddTaint(node="n1", taint="ours=1:NoSchedule"))
    game.do("Node/n1", a.Label(node="n1", label="pool=spare"))
    game.do("Node/n2", a.Label(node="n2", label="pool-"))
    game.do("Node/n2", a.Label(node="n2", label="new=1"))
    game.do("Node/n3", a.Uncordon(node="n3"))
    game.do("Node/n3", a.AddTaint(node="n3", taint="theirs=2:NoSchedule"))
    game.do("Node/n3", a.Untaint(node="n3", taint="theirs"))
    game.do("Deployment/web", scale(5))
    game.do(
        "Deployment/web",
        patch({"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}),
    )
    game.do("Deployment/web", patch({"metadata": {"annotations": {"new": f"new-{PASSWORD}"}}}))
    for name, kind in (("web", "Deployment"), ("db", "StatefulSet")):
        changed = shop.workload(name, 3, kind, password=f"new-{PASSWORD}")
        game.apply(changed | {"metadata": {"name": name}})
    game.do("Deployment/web", a.RolloutRestart(workload="Deployment/web"))
    game.apply(shop.budget("web", maxUnavailable=1))
    game.changer.delete(address("PodDisruptionBudget/web"))
    game.changer.create(address("Deployment/extra"), shop.workload("extra", 1))
    game.do("Deployment/extra", scale(2))
    assert f"new-{PASSWORD}" in str(plane.get(WEB)["spec"])

    copy = journal_copy.decode(journal_copy.encode(game.journal), "the copy")
    assert copy.pending == game.journal.pending

    result = game.undo()

    assert (result.failed, result.left) == ([], [])
    assert shop.state(plane) == before
    assert "new" not in plane.get(WEB)["metadata"]["annotations"]
    assert files_with(game.folder, PASSWORD) == []
    assert game.journal.pending == []


def test_node_that_was_cordoned_before_stays_cordoned(plane, game):
    game.do("Node/n3", a.Cordon(node="n3"))
    assert game.undo().undone == []
    assert plane.get(f"{NODES}/n3")["spec"]["unschedulable"]


def test_taint_that_came_and_went_does_not_come_again(plane, game):
    game.do("Node/n1", a.AddTaint(node="n1", taint="ours:NoExecute"))
    game.do("Node/n1", a.Untaint(node="n1", taint="ours"))
    version = plane.get(f"{NODES}/n1")["metadata"]["resourceVersion"]
    game.undo()
    assert plane.get(f"{NODES}/n1")["metadata"]["resourceVersion"] == version


def test_what_others_changed_since_is_left(plane, game):
    game.do("Deployment/web", scale(5))
    game.do("Node/n2", a.Cordon(node="n2"))
    game.do("Node/n2", a.AddTaint(node="n2", taint="ours:NoSchedule"))
    plane.request("PATCH", WEB, {"spec": {"replicas": 3}})
    for unschedulable in (False, True):
        plane.request("PATCH", f"{NODES}/n2", {"spec": {"unschedulable": unschedulable}})
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("ours", "late")]
    plane.request("PATCH", f"{NODES}/n2", {"spec": {"taints": taints}})

    result = game.undo()

    assert plane.get(WEB)["spec"]["replicas"] == 3
    assert plane.get(f"{NODES}/n2")["spec"] == {"unschedulable": True, "taints": taints[1:]}
    assert result.left == [
        "Node/n2: cordon was changed by someone else since",
        "default/Deployment/web: replicas was changed by someone else since",
    ]
    plane.request("PATCH", f"{NODES}/n2", {"spec": {"unschedulable": None, "taints": None}})


@pytest.mark.parametrize("reached", [False, True], ids=["before the write", "after the write"])
def test_death_between_journal_and_answer(plane, game, monkeypatch, reached):
    before, write = shop.state(plane), game.cluster.write

    def die(method, path, body, **options):
        if options.get("query") or reached:
            answer = write(method, path, body, **options)
        if options.get("query"):
            return answer
        assert [entry.state for entry in game.journal.pending] == ["intended"]
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(game.cluster, "write", die)
        with pytest.raises(KeyboardInterrupt):
            game.do("Node/n1", a.Cordon(node="n1"))
    assert (shop.state(plane) != before) == reached
    assert game.undo().failed == []
    assert shop.state(plane) == before


def test_change_that_would_need_a_secret_stored_is_not_made(plane, game):
    before = plane.get(WEB)["metadata"]["annotations"]["note"]
    with pytest.raises(NotUndoableError, match="annotation note"):
        game.do("Deployment/web", patch({"metadata": {"annotations": {"note": "other"}}}))
    with pytest.raises(NotUndoableError, match="Deployment could not be brought back"):
        game.changer.delete(address("Deployment/web"))
    assert plane.get(WEB)["metadata"]["annotations"]["note"] == before
    assert game.journal.pending == []


def test_refusal_does_not_quote_the_object(plane, game):
    plane.create(shop.pod("bare"))
    other = {"name": "main", "env": [{"name": "PASSWORD", "value": f"new-{PASSWORD}"}]}
    with pytest.raises(ApiError, match="pod updates may not change fields") as caught:
        game.do("Pod/bare", patch({"spec": {"containers": [other]}}))
    assert PASSWORD not in str(caught.value)


def test_object_of_the_same_name_that_is_not_ours_is_not_deleted(plane, game):
    game.changer.create(address("Deployment/clash"), shop.workload("clash", 0))
    plane.request("DELETE", f"{APPS}/deployments/clash")
    plane.create(shop.workload("clash", 0))
    assert game.undo().left == ["default/Deployment/clash was replaced by someone else since"]
    assert plane.get(f"{APPS}/deployments/clash")["kind"] == "Deployment"


def test_journal_is_not_undone_on_another_cluster(plane, game):
    game.do("Node/n1", a.Cordon(node="n1"))
    header = game.journal.header
    game.journal.header = Header(FORMAT, header.id, "", "test", "another")
    with pytest.raises(InputError, match="not the cluster of this game day"):
        restore(game.journal, lambda: game.cluster, Commands(1), 0)
    assert plane.get(f"{NODES}/n1")["spec"]["unschedulable"]
    game.undo()


def test_nothing_changes_once_the_day_is_over(game):
    game.changer.close("writes")
    with pytest.raises(StoppedError):
        game.do("Node/n1", a.Cordon(node="n1"))
