"""Says which harms a proposed change causes, and which were there before."""

from collections.abc import Iterable
from typing import Final, Literal

from twin.reports import DEFAULT_TOLERANCE_SECONDS
from twin.reports.audit.faults import ROLLOUT, Kind
from twin.reports.audit.harms import Harm

# A `latent` harm is not there today, but a mere restart of the changed workloads brings it too.
# An `open` one is an old doubt, which may hide what the change does.
Status = Literal["new", "worse", "open", "latent", "unchanged"]
REGRESSIONS: Final[tuple[Status, ...]] = ("new", "worse")
DECIDING: Final[tuple[Status, ...]] = (*REGRESSIONS, "open")
# A finding's id and a kind of fault. Targets are not compared, because a rollout moves pods.
Slot = tuple[str, Kind | Literal["rollout"]]
# Our own: how much the seconds of one weakness vary with the nodes that its pods are on.
_CHANCE: Final = 1.5


def slot_of(harm: Harm) -> Slot:
    return harm.finding.id, "rollout" if harm.fault is ROLLOUT else harm.fault.kind


def statuses_of(
    after: Iterable[Harm], before: Iterable[Harm], restarted: Iterable[Harm] = ()
) -> dict[Slot, Status]:
    """`restarted` are the harms after a restart of the changed workloads, without the change."""
    old, anyway = _worst(before), _worst(restarted)
    statuses = {}
    for slot, harm in _worst(after).items():
        key, kind = slot
        # A rollout replaces pods, or a pool's nodes, as these two do.
        alike: list[Slot] = [(key, "restart"), (key, "upgrade")] if kind == "rollout" else [slot]
        status = _status(harm, [old[each] for each in alike if each in old])
        if status in REGRESSIONS and slot in anyway:
            status = "latent" if _status(harm, [anyway[slot]]) == "unchanged" else status
        statuses[slot] = status
    return statuses


def _worst(harms: Iterable[Harm]) -> dict[Slot, Harm]:
    return {slot_of(harm): harm for harm in sorted(harms, key=lambda harm: harm.weight)}


def _status(harm: Harm, earlier: list[Harm]) -> Status:
    if not earlier:
        return "new"
    old = max(earlier, key=lambda each: each.weight)
    if harm.seconds > _CHANCE * old.seconds + DEFAULT_TOLERANCE_SECONDS:
        return "worse"
    # A warning that became an error by a few seconds has only crossed a threshold.
    hovers = not harm.lasts and 0 < harm.seconds <= old.seconds + DEFAULT_TOLERANCE_SECONDS
    hovers = hovers and (old.finding.severity, harm.finding.severity) == ("warning", "error")
    return "worse" if harm.weight[0] > old.weight[0] and not hovers else "unchanged"
