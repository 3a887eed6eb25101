"""Writes a run folder's `inputs/`: enough to run it again, and no secret."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Final
from urllib.parse import urlsplit

from twin.drivers.inputs.snapshot.fields import pruned
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.model.policy import Service
from twin.model.snapshot import Snapshot
from twin.refs import kind_of
from twin.scenarios.actions import Patch
from twin.scenarios.documents import dump_documents, load_documents
from twin.scenarios.format import Scenario
from twin.scenarios.loading import dump_profile, dump_scenario
from twin.scenarios.names import object_key
from twin.scenarios.profile import Profile

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

REDACTED: Final = "redacted"
# These fields of a KubeSchedulerConfiguration hold addresses and credentials.
_CREDENTIALS: Final = frozenset({"clientConnection", "tlsConfig", "urlPrefix"})
_OURS: Final = frozenset({"scenario.yaml", "profile.yaml", "changes.yaml", "scheduler.yaml"})
# A file keeps its name if it is YAML, and is at or below the scenario's folder.
_KEEPABLE: Final = re.compile(r"(\./)?(?!step-\d)([\w-]+/)*[\w-][\w.-]*\.ya?ml")


@dataclass(frozen=True)
class Inputs:
    snapshot: Snapshot
    scenario: Scenario | None = None
    profile: Profile | None = None
    changes: "Sequence[Manifest]" = ()
    scheduler_config: Path | None = None


def write_inputs(folder: Path, inputs: Inputs) -> list[str]:
    """Write `folder/inputs/`, and return the arguments that name its files from `folder`."""
    target, salt = folder / "inputs", inputs.snapshot.salt
    target.mkdir(parents=True, exist_ok=True)

    def write(name: str, text: str) -> str:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text, encoding="utf-8")
        return f"inputs/{name}"

    arguments = []
    if inputs.scenario is not None:
        scenario, files = _with_files(redacted(inputs.scenario, salt), inputs)
        arguments.append(write("scenario.yaml", dump_scenario(scenario)))
        for name, text in files.items():
            write(name, text)
    write_snapshot(inputs.snapshot, target / "snapshot.json.gz")
    arguments += ["--snapshot", "inputs/snapshot.json.gz"]
    if inputs.profile is not None:
        arguments += ["--profile", write("profile.yaml", dump_profile(inputs.profile))]
    if inputs.changes:
        arguments += ["-f", write("changes.yaml", _dumped(inputs.changes, inputs))]
    if source := inputs.scheduler_config:
        documents = load_documents(source.read_bytes(), str(source))
        documents = pruned(documents, lambda key, _: key in _CREDENTIALS)
        arguments += ["--scheduler-config", write("scheduler.yaml", dump_documents(documents))]
    return arguments


def redacted(scenario: Scenario, salt: str) -> Scenario:
    """Return the scenario without the private parts of its patches, commands, URLs and params."""
    hidden: list[str] = []
    steps = []
    for step in scenario.steps:
        if isinstance(action := step.action, Patch):
            from twin.drivers.saving.masking import masked

            kind = kind_of(object_key(action.object, scenario.namespace))
            patch = masked(action.patch, kind, salt, hidden)
            step = step.with_fields(action=action.with_fields(patch=patch))
        if via := step.via:
            commands = {key: text for key in ("command", "undo") if (text := getattr(via, key))}
            hidden += commands.values()
            step = step.with_fields(via=via.with_fields(**dict.fromkeys(commands, REDACTED)))
        steps.append(step)
    traffic = []
    for entry in scenario.traffic:
        url = entry.url and _public(entry.url)
        if entry.url and url != entry.url:
            hidden.append(entry.url)
        traffic.append(entry.with_fields(url=url))
    # The parameters are already filled in, so `params` is only a record and can be masked freely.
    params = dict(scenario.params)
    for name, value in scenario.params.items():
        if any(text in str(value) or str(value) in text for text in hidden):
            params[name] = REDACTED
    return scenario.with_fields(steps=tuple(steps), traffic=tuple(traffic), params=params)


def _with_files(scenario: Scenario, inputs: Inputs) -> tuple[Scenario, dict[str, str]]:
    """Return the scenario as it runs from `inputs/`, and the files that it applies, by name."""
    files: dict[str, str] = {}
    steps = []
    earlier = list(inputs.changes)
    for number, step in enumerate(scenario.steps, 1):
        if name := (action := step.action).manifest_file:
            from twin.drivers.inputs.manifests.reading import read_manifests

            manifests = read_manifests([scenario.folder / name], scenario.namespace_of(number))
            text = _dumped(manifests, inputs, earlier)
            earlier += manifests
            # The timeline has the file's name, so it is kept where that is possible.
            taken = Path(name).name in _OURS or files.get(name, text) != text
            if taken or not _KEEPABLE.fullmatch(name):
                name = f"step-{number}.yaml"
            files[name] = text
            step = step.with_fields(action=action.with_fields(file=name))
        steps.append(step)
    return scenario.with_fields(steps=tuple(steps)), files


def _dumped(
    manifests: "Sequence[Manifest]", inputs: Inputs, earlier: "Sequence[Manifest]" = ()
) -> str:
    from twin.drivers.inputs.manifests.answering import with_answers
    from twin.drivers.inputs.manifests.wiring import with_wiring
    from twin.drivers.inputs.manifests.writing import dump_manifests

    judged = with_answers(manifests, inputs.snapshot, earlier)
    wired = with_wiring(judged, inputs.snapshot.of(Service), earlier)
    return dump_manifests(wired, inputs.snapshot.salt)


def _public(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
