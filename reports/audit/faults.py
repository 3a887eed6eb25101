"""The faults that an audit rehearses. Each is a library scenario with its parameters."""

import shlex
from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from twin.reports.studies.outcome import Outcome

Kind = Literal["drain", "upgrade", "restart", "crash", "zone", "spot"]
# A team does these on purpose, so they are sure to happen. The others are accidents.
ROUTINE: Final[tuple[Kind, ...]] = ("drain", "upgrade", "restart")


class Words(NamedTuple):
    heading: str
    # `{}` stands for the target.
    phrase: str
    noun: str


KINDS: Final[dict[Kind, Words]] = {
    "drain": Words("Drain", "a drain of {}", "drain"),
    "upgrade": Words("Upgrade", "an upgrade of {}", "pool upgrade"),
    "restart": Words("Restart", "a restart of {}", "workload restart"),
    "crash": Words("Node crash", "a crash of {}", "node failure"),
    "zone": Words("Zone loss", "the loss of zone {}", "zone outage"),
    "spot": Words("Spot", "a reclaim of {}", "spot reclaim"),
}


class Fault(NamedTuple):
    kind: Kind
    # A node, a zone, a workload, or words such as `pool general`.
    target: str
    scenario: str
    params: tuple[tuple[str, str], ...] = ()

    @property
    def phrase(self) -> str:
        return (
            "the change's rollout"
            if self is ROLLOUT
            else KINDS[self.kind].phrase.format(self.target)
        )

    @property
    def is_small(self) -> bool:
        """Whether it hits one node or one workload, so that its run is easy to follow."""
        return self.kind in ("crash", "drain", "restart")

    def command(self, flags: Sequence[str], seed: int) -> str:
        """`flags` name the cluster, and any change."""
        sets = (word for name, value in self.params for word in ("--set", f"{name}={value}"))
        return shlex.join(["twin", "run", self.scenario, *sets, *flags, "--seed", str(seed)])


# Rolling a proposed change out replaces pods, as a restart does.
ROLLOUT: Final = Fault("restart", "the change", "idle")


class Tried(NamedTuple):
    fault: Fault
    outcome: Outcome
