"""The flags that say where a game day's load comes from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from twin.errors import InputError

if TYPE_CHECKING:
    from twin.drivers.live.gameday.traffic import Traffic
    from twin.drivers.simulated.prepared import PreparedCluster
    from twin.run import Run
    from twin.scenarios.format import Scenario

LoadImage = Annotated[
    str | None,
    Option(
        "--load-image",
        metavar="IMAGE",
        help="Run Locust inside the cluster, in a pod of this image, such as locustio/locust.",
    ),
]
LoadNamespace = Annotated[
    str | None,
    Option("--load-namespace", metavar="NAME", help="That pod's namespace, if not `default`."),
]


@dataclass(frozen=True)
class LoadFlags:
    load_image: LoadImage = None
    load_namespace: LoadNamespace = None

    def __post_init__(self) -> None:
        if self.load_namespace and not self.load_image:
            raise InputError("--load-namespace needs --load-image, or no pod is started")

    def plan(
        self,
        scenario: "Scenario",
        prepared: "PreparedCluster",
        forecast: "Sequence[Run]",
        targets: Collection[str],
    ) -> "Traffic":
        from twin.drivers.live.gameday.load_pod import LoadPod
        from twin.drivers.live.gameday.traffic import plan_traffic

        pod = (
            LoadPod(self.load_image, self.load_namespace or "default") if self.load_image else None
        )
        return plan_traffic(scenario, prepared.base.store, forecast, targets, pod)
