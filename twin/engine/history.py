"""Writes down what happens in a run, and what the run had to assume."""

from twin.engine.clock import Clock
from twin.model.node import Node
from twin.model.pod import Pod
from twin.run import Doubt, Event
from twin.words import listed

_new_tuple = tuple.__new__


class History:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.timeline: list[Event] = []
        self.doubts: dict[tuple[str, str | None], Doubt] = {}
        self._assumptions: dict[str, dict[str, None]] = {}
        self._parts: dict[str, list[str]] = {}
        # When a step or a node last had an event.
        self.disturbed_ms = 0

    def pod(
        self, pod: Pod, event: str, detail: str = "", cause: str = "", basis: str = "observed"
    ) -> None:
        parts = self._parts.get(pod.workload)
        if parts is None:
            parts = self._parts[pod.workload] = pod.workload.split("/", 1)
        now = self._clock.now_ms
        row = (now, "Pod", parts[0], pod.name, parts[1], pod.node, event, detail, pod.uid, cause)
        # Skips the named tuple's constructor: this is the hottest line of a large run.
        self.timeline.append(_new_tuple(Event, (*row, basis)))

    def inside_pod(self, pod: Pod, event: str, detail: str = "", cause: str = "") -> None:
        """Record what a watch on the API would not show."""
        self.pod(pod, event, detail, cause, "inferred")

    def node(
        self, name: str, event: str, detail: str = "", cause: str = "", basis: str = "observed"
    ) -> None:
        self.disturbed_ms = self._clock.now_ms
        self._add("Node", "", name, "", name, event, detail, cause, basis)

    def node_changed(self, old: Node, new: Node, cause: str) -> None:
        name = new.name
        if old.ready != new.ready:
            self.node(name, "ready" if new.ready else "unready", cause=cause)
        if old.spec.unschedulable != new.spec.unschedulable:
            self.node(name, "cordoned" if new.spec.unschedulable else "uncordoned", cause=cause)
        before, after = ([*map(str, node.spec.taints)] for node in (old, new))
        for event, these, those in (("untainted", before, after), ("tainted", after, before)):
            for taint in these:
                if taint not in those:
                    self.node(name, event, taint, cause)
        if old.labels is not new.labels:
            labels = [f"{k}={v}" for k, v in new.labels.items() if old.labels.get(k) != v]
            for label in labels + [f"{key}-" for key in old.labels if key not in new.labels]:
                self.node(name, "labelled", label, cause)

    def workload(self, ref: str, event: str, detail: str = "", cause: str = "") -> None:
        namespace, owner = ref.split("/", 1)
        name = owner.partition("/")[2]
        self._add("Workload", namespace, name, owner, "", event, detail, cause, "inferred")

    def step(self, number: int, event: str, detail: str, cause: str = "") -> None:
        self.disturbed_ms = self._clock.now_ms
        self._add("Step", "", str(number), "", "", event, detail, cause, "observed")

    def cluster(self, event: str, cause: str = "") -> None:
        self._add("Cluster", "", "", "", "", event, "", cause, "inferred")

    def assume(self, text: str, subject: str | None = None) -> None:
        """Note an assumption; its subjects are listed after it, each once."""
        subjects = self._assumptions.setdefault(text, {})
        if subject:
            subjects[subject] = None

    def doubt(self, doubt: Doubt) -> None:
        self.doubts.setdefault((doubt.code, doubt.workload), doubt)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(
            f"{text}: {listed(subjects)}" if subjects else text
            for text, subjects in self._assumptions.items()
        )

    def _add(self, *fields: str) -> None:
        *where, cause, basis = fields
        self.timeline.append(Event._make((self._clock.now_ms, *where, "", cause, basis)))
