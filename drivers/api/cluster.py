"""The Python API, which `import twin` exports: load a cluster, rehearse, open and compare runs."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import msgspec

from twin.drivers.api.flags import check_choice, chosen_seeds
from twin.drivers.api.results import AuditResult, Result, SweepResult, runs_of
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.scheduler_config import read_scheduler_config
from twin.drivers.saving import Inputs, save_rehearsal
from twin.drivers.simulated.beliefs import beliefs_of
from twin.drivers.simulated.prepared import prepare, settle
from twin.drivers.simulated.rehearse import rehearse
from twin.errors import InputError
from twin.model.snapshot import Snapshot
from twin.reports import DEFAULT_TOLERANCE_SECONDS
from twin.reports.folder import read_rehearsal, read_runs, reserved
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judgement import FailOn, Judged, Judgement
from twin.scenarios.loading import load_profile, read_scenario_file
from twin.scenarios.names import parse_namespace

if TYPE_CHECKING:
    from twin.reports.compare.comparison import Comparison

PathName: TypeAlias = str | os.PathLike[str]


class Cluster:
    """A twin of one cluster. Rehearsals do not change it, so load it once."""

    def __init__(
        self,
        snapshot: Snapshot,
        namespace: str,
        profile: PathName | None,
        scheduler_config: PathName | None,
        assume_none: Iterable[str],
    ) -> None:
        self._snapshot = snapshot
        self._namespace = parse_namespace(namespace)
        self._scheduler_config = None if scheduler_config is None else Path(scheduler_config)
        facts = load_profile(None if profile is None else Path(profile))
        self._prepared = prepare(
            snapshot,
            facts.assuming_none([assume_none] if isinstance(assume_none, str) else assume_none),
            read_scheduler_config(self._scheduler_config) if self._scheduler_config else None,
        )

    @property
    def nodes(self) -> list[str]:
        """The nodes' names, sorted."""
        return sorted(self._prepared.base.initial.nodes)

    @property
    def workloads(self) -> list[str]:
        """The workloads, each as `NAMESPACE/Kind/name`, sorted."""
        return sorted(self._prepared.base.initial.workloads)

    def graph(self, *, changes: PathName | Iterable[PathName] = ()) -> dict[str, Any]:
        """Return the entry points, calls, add-ons and tiers, as `twin graph -o json` does."""
        document = beliefs_of(self._prepared, self._read_changes(changes)).document()
        return msgspec.json.decode(msgspec.json.encode(document), type=dict[str, Any])

    def audit(
        self,
        *,
        changes: PathName | Iterable[PathName] = (),
        seed: int | None = None,
        runs: int | None = None,
        fail_on: FailOn = "customer",
        fix: bool = False,
    ) -> AuditResult:
        """Name the top risks, as `twin audit` does, in this process."""
        from twin.drivers.studies.audit.asking import audit
        from twin.drivers.studies.runner import Runner

        check_choice("fail_on", fail_on, get_args(FailOn))
        seeds, manifests = chosen_seeds(seed, runs), self._read_changes(changes)
        runner = Runner(settle(self._prepared) if manifests or fix else self._prepared)
        return AuditResult(audit(runner, seeds, manifests, fail_on, fix=fix))

    def rehearse(
        self,
        scenario: PathName,
        params: Mapping[str, object] | None = None,
        *,
        changes: PathName | Iterable[PathName] = (),
        seed: int | None = None,
        runs: int | None = None,
        fail_on: FailOn = "error",
        out: PathName | None = None,
    ) -> Result:
        """Rehearse a scenario file or a library scenario, as `twin run` does."""
        check_choice("fail_on", fail_on, get_args(FailOn))
        seeds = chosen_seeds(seed, runs)
        file = read_scenario_file(os.fspath(scenario))
        if file.sweeps(params or {}):
            raise InputError(f"{file.origin.locate(('each',))}: makes it a sweep; call sweep()")
        loaded, manifests = file.fill(params, self._namespace), self._read_changes(changes)
        if out is None:
            return Result(rehearse(self._prepared, loaded, seeds, manifests, fail_on))
        with reserved(Path(out)):
            rehearsal = rehearse(self._prepared, loaded, seeds, manifests, fail_on)
            profile = self._prepared.profile
            inputs = Inputs(self._snapshot, loaded, profile, manifests, self._scheduler_config)
            save_rehearsal(Path(out), rehearsal, inputs)
        return Result(rehearsal)

    def sweep(
        self,
        scenario: PathName,
        params: Mapping[str, object] | None = None,
        *,
        each: str | None = None,
        changes: PathName | Iterable[PathName] = (),
        seed: int | None = None,
        runs: int | None = None,
        fail_on: FailOn = "error",
    ) -> SweepResult:
        """Rehearse it for each `node`, `zone` or value of a label, in this process."""
        from twin.drivers.studies.runner import Runner
        from twin.drivers.studies.sweep import sweep

        check_choice("fail_on", fail_on, get_args(FailOn))
        file, seeds = read_scenario_file(os.fspath(scenario)), chosen_seeds(seed, runs)
        manifests = self._read_changes(changes)
        runner = Runner(settle(self._prepared) if manifests else self._prepared)
        return SweepResult(
            sweep(
                runner,
                file,
                params,
                self._namespace,
                each,
                seeds,
                changes=manifests,
                fail_on=fail_on,
            )
        )

    def _read_changes(self, changes: PathName | Iterable[PathName]) -> list[Manifest]:
        files = [changes] if isinstance(changes, str | os.PathLike) else list(changes)
        manifests = read_manifests(files, self._namespace)
        if files and not manifests:
            raise InputError(f"{files[0]}: holds no manifest; check what produced it")
        for warning in (warning for manifest in manifests for warning in manifest.warnings):
            warnings.warn(warning, stacklevel=3)
        return manifests

    def __repr__(self) -> str:
        return f"<Cluster of {len(self.nodes)} nodes and {len(self.workloads)} workloads>"


def load_cluster(
    snapshot: PathName,
    *more: PathName,
    nodes: int | str | Sequence[str] | None = None,
    namespace: str = "default",
    profile: PathName | None = None,
    scheduler_config: PathName | None = None,
    assume_none: Iterable[str] = (),
) -> Cluster:
    """Read files, folders or archives as one cluster. The keywords are the command's flags."""
    found = read_snapshot(
        [snapshot, *more], namespace, str(nodes) if isinstance(nodes, int) else nodes
    )
    return Cluster(found, namespace, profile, scheduler_config, assume_none)


def live_cluster(
    *,
    kubeconfig: PathName | None = None,
    context: str | None = None,
    namespace: str = "default",
    profile: PathName | None = None,
    scheduler_config: PathName | None = None,
    assume_none: Iterable[str] = (),
) -> Cluster:
    """Take a read-only snapshot of the cluster that kubectl would talk to."""
    from twin.drivers.live.snapshot import take_snapshot

    found = take_snapshot(None if kubeconfig is None else Path(kubeconfig), context)
    return Cluster(found, namespace, profile, scheduler_config, assume_none)


def open_run(folder: PathName) -> Result:
    """Read a run folder. One that holds no verdict, such as a bare timeline, is UNKNOWN."""
    path = Path(folder)
    try:
        return Result(read_rehearsal(path))
    except InputError:
        stored = read_runs(path)
        if stored[0].judgement:
            raise
    unjudged = tuple(Judged(each.run, Judgement("UNKNOWN")) for each in stored)
    return Result(Rehearsal(path.resolve().name, unjudged))


def compare(
    first: Result | PathName,
    *others: Result | PathName,
    tolerance: float = DEFAULT_TOLERANCE_SECONDS,
) -> "Comparison":
    """Compare the first run with the others, as `twin compare` does. `tolerance` is in seconds."""
    from twin.reports.compare import comparison

    sides: list[comparison.Side] = []
    for number, run in enumerate((first, *others), 1):
        result = run if isinstance(run, Result) else open_run(run)
        taken = any(side.label == result.name for side in sides)
        sides.append(
            comparison.Side(f"{result.name} {number}" if taken else result.name, runs_of(result))
        )
    return comparison.compare(sides[0], sides[1:], tolerance)
