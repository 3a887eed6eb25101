"""Says which harms a proposed change causes, and which were there before."""

from collections.abc import Collection, Iterable
from typing import Final, Literal

from twin.reports import DEFAULT_TOLERANCE_SECONDS
from twin.reports.audit.faults import ROLLOUT, Kind
from twin.reports.audit.harms import Harm
from twin.reports.verdict.rules.customers import ERROR_SECONDS

# A `latent` harm is not there today, but a mere restart of the changed workloads brings it too.
# An `open` one is an old doubt, which may hide what the change does.
Status = Literal["new", "worse", "open", "latent", "unchanged"]
REGRESSIONS: Final[tuple[Status, ...]] = ("new", "worse")
DECIDING: Final[tuple[Status, ...]] = (*REGRESSIONS, "open")
# A finding's id and a kind of fault. Targets are not compared, because a rollout moves pods.
Slot = tuple[str, Kind | Literal["rollout"]]
# Our own: how much the seconds of one weakness vary with the nodes that its pods are on, in a
# fault of one node or workload, and in a larger one.
_CHANCE_IF_SMALL: Final = 1.1
_CHANCE: Final = 1.5


def slot_of(harm: Harm) -> Slot:
    return harm.finding.id, "rollout" if harm.fault is ROLLOUT else harm.fault.kind


def statuses_of(
    after: Iterable[Harm],
    before: Iterable[Harm],
    entry_points: Collection[str],
    restarted: Iterable[Harm] = (),
) -> dict[Slot, Status]:
    """`entry_points` are those before the change. `restarted` are the harms after a restart."""
    old, anyway = _by_slot(before), _by_slot(restarted)
    statuses = {}
    for slot, harms in _by_slot(after).items():
        earlier = old.get(slot, [])
        if slot[1] == "rollout" and all(map(_may_be_old, harms)):
            earlier = [h for kind in ("restart", "upgrade") for h in old.get((slot[0], kind), ())]
        status = _status(harms, earlier, entry_points)
        if status in REGRESSIONS and slot in anyway:
            excused = _status(harms, earlier + anyway[slot], entry_points) == "unchanged"
            status = "latent" if excused else status
        statuses[slot] = status
    return statuses


def _by_slot(harms: Iterable[Harm]) -> dict[Slot, list[Harm]]:
    found: dict[Slot, list[Harm]] = {}
    for harm in sorted(harms, key=lambda harm: harm.weight, reverse=True):
        found.setdefault(slot_of(harm), []).append(harm)
    return found


def _may_be_old(harm: Harm) -> bool:
    """Whether a harm of the change's rollout may be excused by the like harm of a restart.

    The rollout is sure to happen, so only a doubt is, or a passing outage that no customer feels.
    """
    finding = harm.finding
    unfelt = finding.code == "dark" and finding.tier != "customer" and not harm.lasts
    return unfelt or finding.severity == "unknown"


def _status(harms: list[Harm], earlier: list[Harm], entry_points: Collection[str]) -> Status:
    """Compare one slot's harms, worst first, with those that it had without the change."""
    if not earlier:
        return "new"
    harm, old = harms[0], max(earlier, key=lambda each: each.weight)
    chance = _CHANCE_IF_SMALL if harm.fault.is_small else _CHANCE
    now, then = _seconds(harms), _seconds(earlier)
    for name, seconds in now.items():
        # A new entry point is held against the worst old one, since it may be just another name.
        was = then.get(name, 0) if name in entry_points else max(then.values())
        slight = name in entry_points and seconds <= ERROR_SECONDS < max(now.values())
        if seconds > chance * was + DEFAULT_TOLERANCE_SECONDS and not slight:
            return "worse"
    # Pods that are together may part again, but one replica stays alone.
    if (old.finding.category, harm.finding.category) == ("co-located", "single-replica"):
        return "worse"
    # A warning that became an error by a few seconds has only crossed a threshold.
    hovers = 0 < max(now.values()) <= max(then.values()) + DEFAULT_TOLERANCE_SECONDS
    hovers = hovers and harm.finding.code == "customer-impact" and old.finding.severity == "warning"
    return "worse" if harm.weight[0] > old.weight[0] and not hovers else "unchanged"


def _seconds(harms: list[Harm]) -> dict[str, float]:
    """Return the most that each entry point loses, or else the longest harm under an empty key."""
    each = [(name, loss.with_repair) for harm in harms for name, loss in harm.losses.items()]
    return dict(sorted(each)) or {"": max(harm.seconds for harm in harms)}
