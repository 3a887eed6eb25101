"""Loads what the flags name. Slow imports wait until they are used, to keep --help fast."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from twin.drivers.api.flags import chosen_seeds, parse_params
from twin.drivers.cli import options
from twin.drivers.cli.output import note
from twin.drivers.cli.progress import progress
from twin.drivers.python_gc import long_lived
from twin.errors import InputError, located

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest
    from twin.drivers.simulated.prepared import PreparedCluster
    from twin.model.snapshot import Snapshot
    from twin.scenarios.format import Scenario
    from twin.scenarios.profile import Profile
    from twin.scheduler.config import SchedulerConfig


@dataclass(frozen=True)
class ClusterFlags:
    """The flags that choose the cluster. A command with this parameter gets all of them."""

    snapshot: options.Snapshots = None
    nodes: options.Nodes = None
    kubeconfig: options.Kubeconfig = None
    context: options.Context = None
    namespace: options.Namespace = "default"
    profile: options.ProfileFile = None
    scheduler_config: options.SchedulerConfigFile = None
    assume_none: options.AssumeNone = None

    def __post_init__(self) -> None:
        from twin.scenarios.names import parse_namespace

        if self.snapshot and (self.kubeconfig or self.context):
            flag = "--context" if self.context else "--kubeconfig"
            raise InputError(f"--snapshot and {flag} each name a cluster; keep one")
        if self.nodes and not self.snapshot:
            raise InputError("--nodes supplies nodes for manifests; name those with --snapshot")
        if (self.snapshot or []).count("-") > 1:
            raise InputError("standard input can be read once; give --snapshot - once")
        with located("-n"):
            parse_namespace(self.namespace)

    def as_words(self) -> list[str]:
        """Return the flags that make `twin run` rehearse on the same cluster."""
        given = [
            *(("--snapshot", path) for path in self.snapshot or ()),
            *(("--assume-none", kind) for kind in self.assume_none or ()),
            *(("--nodes", pool) for pool in self.nodes or ()),
            ("--kubeconfig", self.kubeconfig),
            ("--context", self.context),
            ("-n", None if self.namespace == "default" else self.namespace),
            ("--profile", self.profile),
            ("--scheduler-config", self.scheduler_config),
        ]
        return [str(word) for pair in given if pair[1] for word in pair]

    @cached_property
    def loaded_snapshot(self) -> "Snapshot":
        """The files of --snapshot, or else the live cluster."""
        return self.load_snapshot()

    def load_snapshot(self, needs_nodes: bool = True) -> "Snapshot":
        if not self.snapshot:
            from twin.drivers.live.snapshot import take_snapshot

            with long_lived(), progress("Reading the live cluster") as bar:
                return take_snapshot(self.kubeconfig, self.context, bar.update)
        with long_lived(), progress("Reading the snapshot"):
            from twin.drivers.inputs.cluster import read_snapshot

            return read_snapshot(self.snapshot, self.namespace, self.nodes or None, needs_nodes)

    @cached_property
    def loaded_profile(self) -> "Profile":
        """It is read only once, since the file may be a pipe."""
        return load_profile(self.profile, self.assume_none)

    def load_scheduler_config(self) -> "SchedulerConfig | None":
        if self.scheduler_config is None:
            return None
        from twin.drivers.inputs.scheduler_config import read_scheduler_config

        return read_scheduler_config(self.scheduler_config)

    def load_prepared(self, snapshot: "Snapshot | None" = None) -> "PreparedCluster":
        """Prepare the cluster for rehearsals. Small files are read first, to fail early."""
        with long_lived():
            from twin.drivers.simulated.prepared import prepare

            profile, scheduler = self.loaded_profile, self.load_scheduler_config()
            snapshot = snapshot or self.loaded_snapshot
            with progress("Building the twin"):
                return prepare(snapshot, profile, scheduler)

    def load_scenario(self, name: str, params: Sequence[str] | None) -> "Scenario":
        with long_lived():
            from twin.scenarios.loading import load_scenario

            return load_scenario(name, parse_params(params), self.namespace)

    def load_changes(self, files: Sequence[str] | None) -> "list[Manifest]":
        """Read `-f`, and print its warnings."""
        if not files:
            return []
        if [*files, *(self.snapshot or ())].count("-") > 1:
            raise InputError("standard input can be read once; give - to one of -f and --snapshot")
        from twin.drivers.inputs.manifests.reading import read_manifests

        manifests = read_manifests(files, self.namespace)
        if not manifests:
            raise InputError(f"-f {files[0]}: holds no manifest; check what produced it")
        _warn(manifests)
        return manifests


@dataclass(frozen=True)
class LiveClusterFlags(ClusterFlags):
    """The same without --snapshot and --nodes, for the commands that need a live cluster."""

    snapshot: None = field(default=None, init=False)
    nodes: None = field(default=None, init=False)


@dataclass
class SeedFlags:
    """--seed and --runs. `chosen` holds the seeds that they name, or None for the default."""

    seed: options.Seed = None
    runs: options.Runs = None

    def __post_init__(self) -> None:
        self.chosen = chosen_seeds(self.seed, self.runs)


def check_step_files(scenario: "Scenario") -> None:
    """Read the files that the steps name, to fail early, and print their warnings."""
    from twin.drivers.simulated.steps import read_step_files

    _warn(manifest for _, manifests in read_step_files(scenario) for manifest in manifests)


def _warn(manifests: "Iterable[Manifest]") -> None:
    for warning in dict.fromkeys(text for manifest in manifests for text in manifest.warnings):
        note(f"warning: {warning}")


def load_profile(path: Path | None, assume_none: Sequence[str] | None = None) -> "Profile":
    from twin.scenarios import loading

    profile = loading.load_profile(path)
    with located("--assume-none"):
        return profile.assuming_none(k for given in assume_none or () for k in given.split(","))


def parse_duration_flag(flag: str, text: str) -> int:
    """Return milliseconds."""
    from twin.scenarios.values import parse_duration

    with located(flag):
        return parse_duration(text)


def parse_positive_duration(flag: str, text: str, like: str = "30s") -> int:
    if not (duration_ms := parse_duration_flag(flag, text)):
        raise InputError(f"{flag}: cannot be 0; write it like {like}")
    return duration_ms
