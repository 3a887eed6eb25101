"""The flags that say where a game day's load comes from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twin.drivers.live.gameday.traffic import Traffic
    from twin.drivers.simulated.prepared import PreparedCluster
    from twin.run import Run
    from twin.scenarios.format import Scenario


@dataclass(frozen=True)
class LoadFlags:
    def plan(
        self,
        scenario: "Scenario",
        prepared: "PreparedCluster",
        forecast: "Sequence[Run]",
        targets: Collection[str],
    ) -> "Traffic":
        from twin.drivers.live.gameday.traffic import plan_traffic

        return plan_traffic(scenario, prepared.base.store, forecast, targets)
