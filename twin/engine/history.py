"""Records what happens in a run, and what the run had to assume."""

from twin import events
from twin.engine.clock import Clock
from twin.events import Basis, Event, NodeEvent, PodEvent, Reason, StepEvent, WorkloadEvent
from twin.model.pod import Pod
from twin.refs import short_name
from twin.run import Doubt
from twin.words import listed

_new_tuple = tuple.__new__


class History:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.timeline: list[Event] = []
        self.doubts: dict[tuple[str, str | None], Doubt] = {}
        self._assumptions: dict[tuple[str, bool], dict[str, None]] = {}
        # Each workload as `Kind/name`, which all of its events share.
        self._owners: dict[str, str] = {}
        # The time of the latest Step or Node event.
        self.disturbed_ms = 0

    def pod(
        self,
        pod: Pod,
        event: PodEvent,
        detail: str = "",
        cause: str = "",
        basis: Basis = "observed",
        reason: Reason = "",
    ) -> None:
        if (owner := self._owners.get(pod.workload)) is None:
            owner = self._owners[pod.workload] = short_name(pod.workload)
        now, space, name = self._clock.now_ms, pod.template.namespace, pod.name
        row = now, "Pod", space, name, owner, pod.node, event, detail, pod.uid, cause, basis, reason
        # The named tuple's constructor is bypassed, because this is a large run's hottest line.
        self.timeline.append(_new_tuple(Event, row))

    def inside_pod(self, pod: Pod, event: PodEvent, detail: str = "", cause: str = "") -> None:
        """Record something that a watch on the API would not show, such as a container's exit."""
        self.pod(pod, event, detail, cause, "inferred")

    def node(
        self,
        name: str,
        event: NodeEvent,
        detail: str = "",
        cause: str = "",
        basis: Basis = "observed",
    ) -> None:
        self.disturbed_ms = now = self._clock.now_ms
        self.timeline.append(
            Event(now, "Node", "", name, "", name, event, detail, "", cause, basis)
        )

    def workload(self, ref: str, event: WorkloadEvent, detail: str = "", cause: str = "") -> None:
        self.timeline.append(events.workload_event(self._clock.now_ms, ref, event, detail, cause))

    def step(
        self, number: int, event: StepEvent, detail: str, cause: str = "", reason: Reason = ""
    ) -> None:
        self.disturbed_ms = now = self._clock.now_ms
        self.timeline.append(events.step_event(now, number, event, detail, cause, reason))

    def cluster(self, event: events.ClusterEvent, cause: str = "") -> None:
        self.timeline.append(events.cluster_event(self._clock.now_ms, event, "", cause))

    def assume(self, text: str, subject: str | None = None, *, stand_in: bool = False) -> None:
        """Note an assumption. It is reported once, with a list of its subjects, such as workloads.

        `stand_in` means that it replaces a behavior or traffic that the scenario could declare.
        """
        subjects = self._assumptions.setdefault((text, stand_in), {})
        if subject:
            subjects[subject] = None

    def doubt(self, doubt: Doubt) -> None:
        """Keep the first doubt of each code and workload, or the first that excuses it."""
        key = doubt.code, doubt.workload
        if self.doubts.setdefault(key, doubt).excuses < doubt.excuses:
            self.doubts[key] = doubt

    def assumptions(self, *, stand_ins: bool = True) -> tuple[str, ...]:
        return tuple(
            f"{text}: {listed(subjects)}" if subjects else text
            for (text, stand_in), subjects in self._assumptions.items()
            if stand_ins or not stand_in
        )
