"""The flags that commands share. A command gives each its default: `snapshot: Snapshots = None`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twin.drivers.api.flags import MAX_RUNS


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"


class FailOnLevel(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NEW = "new"
    CUSTOMER = "customer"


def _complete_scenario(incomplete: str) -> list[str]:
    from twin.scenarios.loading import library_names

    # With no match, the shell offers files.
    return [name for name in library_names() if name.startswith(incomplete)]


ScenarioName = Annotated[
    str,
    Argument(
        metavar="SCENARIO",
        help="A scenario file, or a name from `twin list`.",
        autocompletion=_complete_scenario,
    ),
]
Params = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A scenario's parameter. Repeatable."),
]
Snapshots = Annotated[
    list[str] | None,
    Option(
        "--snapshot",
        metavar="PATH",
        help="A file, folder or archive of the cluster, or - for standard input. Repeatable. "
        "Without it, the live cluster.",
    ),
]
Nodes = Annotated[
    list[str] | None,
    Option(
        "--nodes",
        metavar="COUNT[,...]",
        help="Nodes for manifests that have none: 3, or "
        "6,cpu=8,memory=32Gi,zones=3,label:pool=general. Repeatable, for several pools.",
    ),
]
Kubeconfig = Annotated[
    str | None, Option("--kubeconfig", metavar="FILE", help="The kubeconfig, as in kubectl.")
]
Context = Annotated[
    str | None, Option("--context", metavar="NAME", help="The kubeconfig's context to use.")
]
Namespace = Annotated[
    str,
    Option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace for names and manifests that have none.",
    ),
]
Changes = Annotated[
    list[str] | None,
    Option(
        "-f",
        "--filename",
        metavar="FILE",
        help="A proposed change: manifests in a file or folder, or - for standard input. "
        "Repeatable.",
    ),
]
ProfileFile = Annotated[
    Path | None,
    Option("--profile", metavar="FILE", help="Facts about the cluster that a snapshot lacks."),
]
SchedulerConfigFile = Annotated[
    Path | None,
    Option("--scheduler-config", metavar="FILE", help="The cluster's KubeSchedulerConfiguration."),
]
AssumeNone = Annotated[
    list[str] | None,
    Option(
        "--assume-none",
        metavar="KIND",
        help="The snapshot has none of this kind because the cluster has none. Repeatable.",
    ),
]
Seed = Annotated[
    int | None,
    Option("--seed", metavar="N", min=0, max=2**31 - 1, help="Exactly this one run."),
]
Runs = Annotated[
    int | None,
    Option(
        "--runs",
        metavar="N",
        min=1,
        max=MAX_RUNS,
        help="Seeds 1 to N. By default five, and fewer for large clusters.",
    ),
]
FailOn = Annotated[
    FailOnLevel,
    Option(
        "--fail-on",
        help="What makes a FAIL: new is what -f adds or worsens; customer skips the background.",
    ),
]
Out = Annotated[Path | None, Option("--out", metavar="PATH", help="Where files go.")]
Output = Annotated[OutputFormat, Option("-o", "--output", help="What standard output gets.")]
Everything = Annotated[bool, Option("--all", help="List everything, not only the worst.")]
Tolerance = Annotated[
    str,
    Option("--tolerance", metavar="DURATION", help="How far apart two times may be, and agree."),
]
TokenFile = Annotated[
    Path | None,
    Option("--token-file", metavar="FILE", help="A file with a bearer token for Prometheus."),
]
Headers = Annotated[
    list[str] | None,
    Option("--header", metavar="'NAME: VALUE'", help="A header for Prometheus. Repeatable."),
]
Duration = Annotated[
    str | None,
    Option("--duration", metavar="DURATION", help="How long. Without it, until Ctrl-C."),
]
RunFolder = Annotated[
    Path | None,
    Option("--out", metavar="FOLDER", help="The run folder. By default a new one under runs/."),
]
