"""The team's own tool for a step: a command with its undo, or resources of any kind."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Final

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.changes import for_creation
from twin.drivers.live.client import ApiError, Json, LiveCluster
from twin.drivers.live.commands import Command, CommandError, Commands, filled
from twin.drivers.live.gameday.session import Session, together
from twin.drivers.live.gameday.targets import Permission, Target, permissions_on
from twin.drivers.live.journal import Created, Entry, Ran, undo_key
from twin.drivers.live.recovering import marks_of, run_undo
from twin.drivers.live.resources import Address, discover
from twin.drivers.live.undoing import Restoration, StillTerminatingError, undo_object
from twin.drivers.saving.inputs import REDACTED
from twin.engine.spans import SECOND_MS
from twin.errors import InputError, RefusedError
from twin.reports.words import listing
from twin.scenarios.actions import NodeAction, PodAction
from twin.scenarios.documents import load_documents
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Via

# The placeholders that each kind of action fills, once for each of its targets.
_PLACEHOLDERS: Final = {"node": NodeAction, "pod": PodAction, "namespace": PodAction}
_IDENTITY: Final = (("apiVersion",), ("kind",), ("metadata", "name"))


@dataclass(frozen=True)
class Tool:
    number: int
    via: Via
    namespace: str
    command: Command | None
    undo: Command | None
    resources: tuple[Json, ...]

    @classmethod
    def of(cls, scenario: Scenario, number: int) -> "Tool | None":
        step = scenario.steps[number - 1]
        if (via := step.via) is None:
            return None

        def place(field: str) -> str:
            return scenario.locate("steps", number - 1, "via", field)

        if via.command == REDACTED:
            raise InputError(
                f"{place('command')}: a run folder does not keep it; play the original"
            )
        command, undo = (
            None if text is None else Command.parse(text, place(field), folder=scenario.folder)
            for field, text in (("command", via.command), ("undo", via.undo))
        )
        resources = _read(scenario, via.apply, place("apply")) if via.apply else ()
        tool = cls(number, via, scenario.namespace_of(number), command, undo, resources)
        for name in tool.placeholders:
            if not isinstance(step.action, _PLACEHOLDERS[name]):
                where = place("apply" if via.apply else "command")
                raise InputError(f"{where}: {step.action.verb} has no {{{name}}}; write the name")
        return tool

    @property
    def placeholders(self) -> list[str]:
        text = f"{self.command} {self.undo} {self.resources}"
        return [name for name in _PLACEHOLDERS if f"{{{name}}}" in text]

    def timeout_s(self, commands: Commands) -> float:
        return (self.via.timeout_ms or 0) / SECOND_MS or commands.timeout_s

    def lines(self, has_targets: bool) -> Iterator[str]:
        """Yield what the plan says of it."""
        if self.command:
            yield f"by running: {self.command}"
            yield f"undone by: {self.undo}" if self.undo else "nothing undoes that command"
        else:
            names = (f"{body['kind']}/{body['metadata']['name']}" for body in self.resources)
            yield f"by creating {listing(names, most=20)}, deleted afterwards"
        if has_targets and not {"node", "pod"} & {*self.placeholders}:
            yield "it is not told the targets, so see that it hits the same ones"

    def permissions(self, cluster: LiveCluster, targets: Sequence[Target]) -> Iterator[Permission]:
        for address, _ in self._objects(cluster, targets):
            yield from permissions_on(address, "get", "create", "delete")

    def check(self, cluster: LiveCluster, targets: Sequence[Target]) -> None:
        """Create each resource as a dry run."""
        seen = set()
        for address, body in self._objects(cluster, [t for t in targets if t.address.name]):
            if address in seen:
                raise RefusedError(f"{address} would be made twice; put a placeholder in its name")
            seen.add(address)
            try:
                cluster.write(
                    "POST", address.collection, for_creation(body, ""), query={"dryRun": "All"}
                )
            except ApiError as error:
                # Its namespace may be among the resources before it.
                if error.status != 404 or not any(a.name == address.namespace for a in seen):
                    raise RefusedError(f"{address} cannot be created: {error}") from None

    def use(self, session: Session, targets: Sequence[Target]) -> Callable[[], None]:
        """Run or create it, and return what undoes that before the day ends."""
        changer, command = session.changer, self.command
        entries: list[Entry] = []
        nodes = session.recorder.base.initial.nodes
        marks = {
            t.name: marks_of(n.cordoned, n.taints) for t in targets if (n := nodes.get(t.name))
        }

        def run(values: dict[str, str]) -> None:
            assert command is not None
            name = " for ".join(
                filter(None, [f"step {self.number}'s command", "/".join(values.values())])
            )
            key = undo_key(self.undo, changer.journal.header.id) if self.undo else ""
            own = [values["node"]] if "node" in values else marks
            entry = changer.intend(Ran(key, name, values, {n: marks[n] for n in own if n in marks}))
            entries.extend([entry] if key else [])
            with changer.changing("commands"):
                command.run(values, name, self.timeout_s(session.commands), changer.stopped)

        together(run, self._values(targets) if command else ())
        for address, body in self._objects(session.cluster, targets):
            entries.append(changer.create(address, body))
        return lambda: self._undo(session, entries)

    def _undo(self, session: Session, entries: list[Entry]) -> None:
        changer = session.changer
        deadline = time.monotonic() + self.timeout_s(session.commands)

        def undo(entry: Entry) -> None:
            if not isinstance(entry.change, Created):
                with changer.changing("commands"):
                    return run_undo(entry, session.commands, changer.stopped)
            while True:
                try:
                    with changer.changing():
                        game = changer.journal.header.id
                        return undo_object(session.cluster, [entry], game, Restoration())
                except StillTerminatingError as error:
                    if time.monotonic() > deadline:
                        raise CommandError(f"{entry.change.subject}: {error}") from None
                    session.sleep(1)

        together(undo, entries)
        changer.mark(entries, "settled")

    def _values(self, targets: Sequence[Target]) -> list[dict[str, str]]:
        """Return the placeholders' values for each use. Without placeholders there is one use."""
        names = sorted(self.placeholders)
        uses = (
            tuple(t.address.namespace if name == "namespace" else t.address.name for name in names)
            for t in targets
        )
        return (
            [dict(zip(names, use, strict=True)) for use in dict.fromkeys(uses)] if names else [{}]
        )

    def _objects(
        self, cluster: LiveCluster, targets: Sequence[Target]
    ) -> list[tuple[Address, Json]]:
        found: list[tuple[Address, Json]] = []
        # Every target has the same kinds, so the cluster is asked once for each.
        resource_of = cache(partial(discover, cluster))
        bodies = (_filled(b, values) for values in self._values(targets) for b in self.resources)
        for body in bodies:
            version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
            if (resource := resource_of(version, kind)) is None:
                raise RefusedError(f"the cluster serves no {kind} in {version}; install its tool")
            address = Address(
                resource, metadata.get("namespace") or self.namespace, metadata["name"]
            )
            if (address, body) not in found:
                found.append((address, body))
        return found


def _read(scenario: Scenario, name: str, place: str) -> tuple[Json, ...]:
    if not (path := scenario.folder / name).is_file():
        raise InputError(f'{place}: no file "{path}"; its name is relative to the scenario')
    documents = load_documents(path.read_bytes(), str(path))
    bodies = [
        body
        for each in documents
        for body in (dig(each, "items") or () if dig(each, "kind") == "List" else [each])
    ]
    for number, body in enumerate(bodies or [None], 1):
        if any(f"{{'{name}': None}}" in str(body) for name in _PLACEHOLDERS):
            raise InputError(f'{path}: YAML reads a bare {{node}} as a mapping; write "{{node}}"')
        for field in _IDENTITY:
            if not isinstance(dig(body, *field), str):
                raise InputError(f"{path}: resource {number} has no {'.'.join(field)}; add it")
        for key, kind, example in (("namespace", str, '"shop"'), ("annotations", dict, "{a: b}")):
            if not isinstance(body["metadata"].get(key), kind | None):
                raise InputError(f"{path}: resource {number}: write metadata.{key} like {example}")
    return tuple(bodies)


def _filled(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {filled(key, values): _filled(inner, values) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, values) for inner in value]
    return filled(value, values) if isinstance(value, str) else value
