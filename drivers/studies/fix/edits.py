"""A small change to one object, and how several become manifests."""

import dataclasses
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.studies.trials import Proposal
from twin.model.meta import RESTARTED_AT
from twin.model.snapshot import KINDS
from twin.refs import kind_of, namespace_of, short_name, split_ref
from twin.reports.studies.fix import FIX_FILE, NODES_FILE
from twin.scenarios.documents import dump_documents

_FIX_HEADER: Final = f"""\
# Only what changes. Copy it into your own manifests, or apply it under a manager of its own:
#   kubectl apply --server-side --field-manager=twin-fix --force-conflicts -f {FIX_FILE}
"""
_NODES_HEADER: Final = """\
# Stands for machines that you have to provide. It is for `twin run -f`, never for kubectl.
"""
# Server-side apply merges these lists by key; it replaces the others whole.
_MERGED_LISTS: Final = frozenset({"topologySpreadConstraints"})


@dataclass(frozen=True)
class Edit:
    # `NAMESPACE/Kind/name`
    ref: str
    # Two edits of one object with the same field are alternatives.
    field: str
    text: str
    # What to merge into the object.
    body: dict[str, Any]
    cpu_millicores: int = 0
    memory_bytes: int = 0
    # A note on what the user must check, because the twin cannot.
    caveat: str = ""
    # Fields that the object already has, and that the manifest must repeat.
    unchanged: dict[str, Any] | None = None
    # The topology key over which it keeps the pods apart, as a hard rule.
    spreads: str = ""
    # The body of each node that it adds, by name.
    nodes: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    @property
    def slot(self) -> tuple[str, str]:
        return self.ref, self.field

    @property
    def shown_ref(self) -> str:
        """The ref as reports show it: `Node/name` has no namespace in front."""
        return self.ref if namespace_of(self.ref) else short_name(self.ref)

    @property
    def adds_node(self) -> bool:
        return kind_of(self.ref) == "Node"

    @property
    def restarts(self) -> bool:
        return "template" in self.body.get("spec", ())


def restart_of(ref: str) -> Edit:
    """Return what `kubectl rollout restart` does."""
    template = {"metadata": {"annotations": {RESTARTED_AT: "1970-01-01T00:00:00Z"}}}
    return Edit(ref, "restart", "restart it", {"spec": {"template": template}})


def combined(earlier: Iterable[Edit], later: Iterable[Edit]) -> tuple[Edit, ...]:
    return tuple({edit.slot: edit for edit in (*earlier, *later)}.values())


def files_of(edits: Sequence[Edit]) -> dict[str, str]:
    files = {}
    for name, header in ((FIX_FILE, _FIX_HEADER), (NODES_FILE, _NODES_HEADER)):
        if own := [edit for edit in edits if edit.adds_node == (name == NODES_FILE)]:
            files[name] = header + dump_documents(_documents(own))
    return files


def proposal_of(edits: Sequence[Edit]) -> Proposal:
    """Write the files and read them as `-f` would, so that we test exactly what the user gets."""
    manifests = []
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files_of(edits).items():
            (path := Path(folder, name)).write_text(text, "utf-8")
            manifests += [replace(m, source=name, lines={}) for m in read_manifests([path])]
    return Proposal(tuple(manifests))


def _documents(edits: Iterable[Edit]) -> list[dict[str, Any]]:
    documents: dict[str, dict[str, Any]] = {}
    for edit in edits:
        nodes = {f"/Node/{name}": body for name, body in edit.nodes.items()}
        for ref, body in (nodes or {edit.ref: edit.body}).items():
            namespace, kind, name = split_ref(ref)
            metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
            head = {"apiVersion": KINDS[kind].served_at, "kind": kind, "metadata": metadata}
            head |= edit.unchanged or {}
            documents[ref] = _merged(documents.get(ref, head), body)
    return list(documents.values())


def _merged(base: Any, change: Any, key: str = "") -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {k: _merged(base.get(k), v, k) for k, v in change.items()}
    return [*base, *change] if base and key in _MERGED_LISTS else change
