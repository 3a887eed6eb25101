"""What a step can do: one frozen class for each action.

A new action needs a class here, listed in `ACTIONS`, and a row in each of the two tables of
handlers: drivers/simulated/handlers.py and drivers/live/gameday/handlers.py.
"""

from functools import partial
from typing import Annotated, Any, ClassVar, Final, Literal, Self

from pydantic import model_validator

from twin.engine.limits import MAX_REPLICAS
from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.model.meta import REGION, ZONE
from twin.scenarios import fields, labels, values
from twin.scenarios.fields import FieldError, Section, Syntax

MAX_ADDED_NODES: Final = 5000
# All the nodes of a zone agree on each of these labels.
_ZONE_LABELS: Final = {
    *(ZONE, "failure-domain.beta.kubernetes.io/zone"),
    *(REGION, "failure-domain.beta.kubernetes.io/region"),
}


class Action(Section):
    # The action's key in a step.
    verb: ClassVar[str]
    # Whether later steps may name a node, label, pod or object that only this action creates.
    creates_targets: ClassVar[bool] = False

    @property
    def manifest_file(self) -> str:
        """The file of manifests that it acts on, relative to the scenario; else empty."""
        return getattr(self, "file", None) or ""


class NodeAction(Action):
    """Acts on `node`, on what `selector` matches, on a node's zone, or on a step's nodes."""

    shorthands = ("zone",)
    needs_target: ClassVar[bool] = True

    node: fields.NodeName | None = None
    selector: fields.Selector | None = None
    zone_of: fields.NodeName | None = None
    # The number of an earlier step.
    nodes_of: fields.Ordinal | None = None
    # How many of the matches to act on, picked by the seed; None for all.
    count: fields.HowMany | None = None

    @property
    def names_whole_zones(self) -> bool:
        if self.selector is None:
            return bool(self.zone_of) and not self.count
        keys = {*self.selector.match_labels, *(r.key for r in self.selector.match_expressions)}
        return bool(keys) and keys <= _ZONE_LABELS and not self.count

    @classmethod
    def _rewrite(cls, data: dict[str, Any], context: Any) -> dict[str, Any]:
        if data.get("zone") is None:
            return data
        others = ("node", "selector", "zoneOf", "nodesOf")
        if other := next((key for key in others if key in data), None):
            raise FieldError(f"has both zone and {other}; keep one", other)
        try:
            label = labels.parse_label_change(f"{ZONE}={values.parse_text(data.pop('zone'))}")
        except InputError as error:
            raise FieldError(str(error), "zone") from None
        return {**data, "selector": str(label)}

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        rare = [field for field in ("zone_of", "nodes_of") if getattr(self, field)]
        if self.needs_target or self._given("node", "selector", *rare):
            self._require_one("node", "selector", *rare)
        if self.node and self.count:
            raise FieldError("picks among a selector's matches; use selector, not node", "count")
        return self


class PodAction(Action):
    """Acts on `pod`, or on what `selector` matches."""

    pod: fields.PodName | None = None
    selector: fields.Selector | None = None
    namespace: fields.Namespace | None = None
    count: fields.HowMany | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        self._require_one("pod", "selector")
        if self.pod and self.count:
            raise FieldError("picks among a selector's matches; use selector, not pod", "count")
        return self


class ObjectAction(Action):
    """Acts on what its field `object` or `workload` names, or on the manifests in its `file`."""

    @property
    def target_field(self) -> str:
        return next(key for key in ("object", "workload", "file") if getattr(self, key, None))

    @property
    def target(self) -> str:
        return str(getattr(self, self.target_field))

    @model_validator(mode="after")
    def _file_has_a_name(self) -> Self:
        if getattr(self, "file", None) == "":
            raise FieldError("is empty; write a file's name, relative to the scenario", "file")
        return self


class FailNode(NodeAction):
    """The node crashes, is cut off, or shuts down gracefully; it recovers after `for`.

    With `terminate`, its machine is gone for good. Whole zones also start no machine meanwhile.
    """

    verb = "failNode"
    mode: Literal["crash", "partition", "shutdown", "terminate"] = "crash"
    for_ms: fields.Duration | None = None


class RecoverNode(NodeAction):
    """A failed node comes back."""

    verb = "recoverNode"


class DeleteNode(NodeAction):
    """The Node object is deleted."""

    verb = "deleteNode"


class AddNode(Action):
    """Empty copies of the node `like` join; `node` names one."""

    verb = "addNode"
    creates_targets = True
    like: fields.NodeName
    count: Annotated[
        int,
        Syntax(partial(values.parse_integer, low=1, high=MAX_ADDED_NODES), types=fields.NUMERIC),
    ] = 1
    node: fields.Name | None = None

    @model_validator(mode="after")
    def _names_one_node(self) -> Self:
        if self.node and self.count > 1:
            raise FieldError("names one new node; remove it, or remove count", "node")
        return self


class AddTaint(NodeAction):
    """As `kubectl taint --overwrite`."""

    verb = "taint"
    taint: fields.NewTaint


class Untaint(NodeAction):
    """Removes the taints with this key, and this effect if one is given."""

    verb = "untaint"
    taint: Annotated[labels.TaintRemoval, Syntax(labels.parse_taint_removal, str)]


class Label(NodeAction):
    """As `kubectl label --overwrite`: `key=value`, or `key-` to remove."""

    verb = "label"
    creates_targets = True
    label: Annotated[labels.LabelChange, Syntax(labels.parse_label_change, str)]


class Cordon(NodeAction):
    """As `kubectl cordon`."""

    verb = "cordon"


class Uncordon(NodeAction):
    """As `kubectl uncordon`."""

    verb = "uncordon"


class Drain(NodeAction):
    """As `kubectl drain --ignore-daemonsets --delete-emptydir-data`."""

    verb = "drain"
    timeout_ms: fields.Timeout = None
    force: fields.Flag = False


class UpgradeNodes(NodeAction):
    """A provider's pool upgrade: nodes are drained, then replaced or rebooted."""

    verb = "upgradeNodes"
    creates_targets = True
    max_surge: fields.CountOrPercent = 0
    max_unavailable: fields.CountOrPercent = 0
    drain_timeout_ms: fields.Timeout = None
    on_timeout: Literal["fail", "force"] = "fail"
    replace: fields.Flag = True
    # How long a node takes to reboot, or its replacement to boot.
    down_for_ms: fields.Duration = 90 * SECOND_MS
    respect_do_not_disrupt: fields.Flag = False
    # A new node is Ready in each of the pool's zones before the first drain.
    surge_in_each_zone: fields.Flag = False
    # The provider may boot a new node in any of the pool's zones, not just in the old node's.
    any_zone: fields.Flag = False
    # Every old node is cordoned before the first drain, so that no pod moves twice.
    cordon_first: fields.Flag = False
    # The nodes to upgrade first, in this order. The others follow, sorted by name.
    order: tuple[fields.NodeName, ...] = ()
    # How long to wait after a node is drained, before it is replaced or rebooted.
    pause_ms: fields.Duration = 0

    @property
    def shares_surge_nodes(self) -> bool:
        """Whether surge nodes boot once for a whole pool, and not for each old node."""
        return self.surge_in_each_zone if self.replace else self.max_surge not in (0, "0%")

    @classmethod
    def _rewrite(cls, data: dict[str, Any], context: Any) -> dict[str, Any]:
        if "maxUnavailable" not in data and str(data.get("maxSurge", 0)) == "0":
            data["maxUnavailable"] = 1
        return super()._rewrite(data, context)

    @model_validator(mode="after")
    def _can_progress(self) -> Self:
        if self.max_surge in (0, "0%") and self.max_unavailable in (0, "0%"):
            raise FieldError("is 0, and so is maxSurge; raise one of them", "maxUnavailable")
        return self


class ReclaimNodes(NodeAction):
    """The cloud gives notice, and then takes the machines back. By default, all spot nodes."""

    verb = "reclaimNodes"
    needs_target = False
    creates_targets = True
    # None means the cloud's own.
    notice_ms: fields.Duration | None = None


class PoolAction(Action):
    """Acts on the nodes of one autoscaled pool, or of all."""

    creates_targets = True
    node_pool: fields.Name | None = None


class DriftNodes(PoolAction):
    """Karpenter finds the nodes drifted, as after a new machine image, and replaces them."""

    verb = "driftNodes"
    # Only the pool's nodes that it matches.
    selector: fields.Selector | None = None


class Consolidate(PoolAction):
    """The autoscaler removes, or replaces with cheaper ones, the nodes that it can do without."""

    verb = "consolidate"


class StopAddon(Action):
    """No pod of the add-on works, wherever it runs, until `for` has passed."""

    verb = "stopAddon"
    addon: fields.Name
    for_ms: fields.Duration | None = None


class ReleaseGate(PodAction):
    """Removes one scheduling gate, or all of them."""

    verb = "releaseGate"
    gate: fields.Key | None = None


class DeletePod(PodAction):
    """As `kubectl delete pod`; `force` skips the grace period."""

    verb = "deletePod"
    force: fields.Flag = False


class KillContainer(PodAction):
    """The container's process ends at once."""

    verb = "killContainer"
    container: fields.Name | None = None
    exit_code: fields.ExitCode = 137


class Scale(ObjectAction):
    """As `kubectl scale`."""

    verb = "scale"
    creates_targets = True
    workload: fields.ObjectName
    replicas: Annotated[
        int, Syntax(partial(values.parse_integer, high=MAX_REPLICAS), types=fields.NUMERIC)
    ]
    namespace: fields.Namespace | None = None


class RolloutRestart(ObjectAction):
    """As `kubectl rollout restart`."""

    verb = "rolloutRestart"
    workload: fields.ObjectName
    namespace: fields.Namespace | None = None


def _parse_patch(value: object) -> object:
    if not isinstance(value, dict) or not value:
        raise InputError("expected a mapping with fields; write it like {spec: {replicas: 3}}")
    return values.parse_json(value)


class Patch(ObjectAction):
    """As `kubectl patch`, by strategic merge."""

    verb = "patch"
    creates_targets = True
    object: fields.ObjectName
    patch: Annotated[dict[str, Any], Syntax(_parse_patch, types=("object", "string"))]
    namespace: fields.Namespace | None = None


class Apply(ObjectAction):
    """As `kubectl apply -f`, with `file` relative to the scenario."""

    verb = "apply"
    creates_targets = True
    file: fields.Text
    namespace: fields.Namespace | None = None


class Delete(ObjectAction):
    """As `kubectl delete`, of `object` or of what is in `file`."""

    verb = "delete"
    object: fields.ObjectName | None = None
    file: fields.Text | None = None
    namespace: fields.Namespace | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        self._require_one("object", "file")
        return self


class Deschedule(Action):
    """Evicts, within PDBs, the pods that now break their affinity, taints or spread."""

    verb = "deschedule"
    selector: fields.Selector | None = None
    namespace: fields.Namespace | None = None


class Wait(Action):
    """Written `wait: 30s` or `wait: settled`."""

    verb = "wait"
    # None waits until the cluster has settled.
    duration_ms: fields.Duration | None = None


ACTIONS: Final[dict[str, type[Action]]] = {
    action.verb: action
    for action in (
        *(FailNode, RecoverNode, DeleteNode, AddNode, AddTaint, Untaint, Label),
        *(Cordon, Uncordon, Drain, UpgradeNodes, ReleaseGate, DeletePod, KillContainer),
        *(Scale, RolloutRestart, Patch, Apply, Delete, Deschedule, Wait),
        *(ReclaimNodes, DriftNodes, Consolidate, StopAddon),
    )
}
