"""Starts a game day's Locusts in a pod, away from the nodes that it disrupts."""

import base64
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Final

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.changes import Changer
from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.gameday.targets import Permission
from twin.drivers.live.load.job import CONTAINER, LOCUST_COMMAND, START_TIMEOUT_S, load_job
from twin.drivers.live.load.locusts import Locust, Stream
from twin.drivers.live.load.waiting import wait_for, wait_until
from twin.drivers.live.pod_exec import open_channels
from twin.drivers.live.resources import LOAD_LABEL, PODS, RESOURCES, Address
from twin.errors import InputError
from twin.model.node import Node

_JOBS: Final = RESOURCES["Job"]
_POLL_S: Final = 0.3
# A Job that has no pod by now has had it refused.
_CREATION_S: Final = 20
_STARTING: Final = (None, "ContainerCreating", "PodInitializing")
_IMAGE_FIX: Final = "give a --load-image that the nodes can pull, with python and Locust in it"


@dataclass(frozen=True)
class LoadPod:
    image: str
    namespace: str
    avoided: frozenset[str] = frozenset()

    def may_run_on(self, node: Node) -> bool:
        repels = any(taint.effect != "PreferNoSchedule" for taint in node.spec.taints)
        return node.ready and not (repels or node.spec.unschedulable or node.name in self.avoided)

    def permissions(self) -> Iterator[Permission]:
        for verb in ("create", "get", "patch", "delete"):
            yield Permission(verb, _JOBS, self.namespace)
        # From Kubernetes 1.35, an exec over a websocket needs both.
        for verb in ("get", "create"):
            yield Permission(verb, PODS, self.namespace, subresource="exec")

    def check(self, cluster: LiveCluster, locusts: int) -> None:
        """Ask whether the Job would be admitted, without creating it."""
        address, job = self._job(locusts)
        try:
            cluster.write("POST", address.collection, job, query={"dryRun": "All"})
        except ApiError as error:
            raise self._error(f"is refused: {error}", "choose another --load-namespace") from None

    def start(
        self, cluster: LiveCluster, changer: Changer, locusts: int, signals: Sequence[int]
    ) -> Callable[[Stream], Locust]:
        """Wait until the pod runs, and return what starts a Locust in it."""
        address, job = self._job(locusts)
        changer.create(address, job)
        pod = self._await_pod(cluster, address.name, signals)
        no_deadline = {"spec": {"activeDeadlineSeconds": None}}
        wait_for(
            lambda: cluster.write("PATCH", address.path, no_deadline, content_type=MERGE), signals
        )

        def start_locust(stream: Stream) -> Locust:
            where = self.namespace, pod, CONTAINER, LOCUST_COMMAND
            link = wait_for(
                lambda: open_channels(cluster, *where, stdin=True, timeout_s=None), signals
            )
            return Locust(stream, link, _with_its_modules(stream.script))

        return start_locust

    def _job(self, locusts: int) -> tuple[Address, Json]:
        name = f"k8s-twin-load-{secrets.token_hex(4)}"
        job = load_job(name, self.image, locusts, self.avoided)
        return Address(_JOBS, self.namespace, name), job

    def _await_pod(self, cluster: LiveCluster, job: str, signals: Sequence[int]) -> str:
        path, ours = PODS.path(self.namespace), {"labelSelector": f"{LOAD_LABEL}={job}"}
        began = time.monotonic()
        while (waited_s := time.monotonic() - began) < START_TIMEOUT_S:
            pods = wait_for(lambda: cluster.get(path, ours), signals)["items"]
            if pods and self._runs(pods[0]["status"]):
                return str(pods[0]["metadata"]["name"])
            if not pods and waited_s > _CREATION_S:
                why = f"`kubectl get events -n {self.namespace}` shows the quota or policy"
                raise self._error("was not created", f"{why}; choose another --load-namespace")
            wait_until(lambda: False, signals, _POLL_S)
        raise self._error(f"did not start in {START_TIMEOUT_S} s", _IMAGE_FIX)

    def _runs(self, status: Json) -> bool:
        """Raise InputError if it never will."""
        for condition in status.get("conditions", ()):
            if condition.get("reason") == "Unschedulable":
                fix = "make room on a node that no step targets"
                raise self._error(f"cannot be scheduled: {_told(condition)}", fix)
        states = {each["name"]: each["state"] for each in status.get("containerStatuses", ())}
        state = states.get(CONTAINER, {})
        if dig(state, "waiting", "reason") not in _STARTING or "terminated" in state:
            why = _told(state.get("waiting") or state["terminated"])
            raise self._error(f"cannot run {self.image}: {why}", _IMAGE_FIX)
        if status.get("phase") == "Failed":
            raise self._error(f"was turned away by its node: {_told(status)}", "try again")
        return "running" in state

    def _error(self, problem: str, fix: str) -> InputError:
        return InputError(f"the pod for Locust in namespace {self.namespace} {problem}; {fix}")


def _told(status: Json) -> str:
    return " ".join(f"{status.get('reason', '')} {status.get('message', '')}".split())[:400]


def _with_its_modules(script: Path) -> dict[str, str]:
    """Return the script, and the modules in its folder that it imports."""
    finder = ModuleFinder([str(script.parent)])
    # Locust will name the file that is broken. The finder also fails on a namespace package.
    with suppress(SyntaxError, ImportError, AttributeError):
        finder.run_script(str(script))
    found = (getattr(module, "__file__", None) for module in finder.modules.values())
    return {
        file.relative_to(script.parent).as_posix(): base64.b64encode(file.read_bytes()).decode()
        for file in (script, *map(Path, filter(None, found)))
    }
