"""Label selectors and node selectors.

Upstream: k8s.io/apimachinery/pkg/labels/selector.go,
k8s.io/apimachinery/pkg/apis/meta/v1/helpers.go,
k8s.io/component-helpers/scheduling/corev1/nodeaffinity/nodeaffinity.go.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import field

from twin.model.meta import Shape


class Requirement(Shape, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Upstream: Requirement.Matches."""
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            own, (bound,) = int(value or ""), map(int, self.values)
        except ValueError:
            return False
        return own > bound if self.operator == "Gt" else own < bound

    def __str__(self) -> str:
        match self.operator:
            case "Exists":
                return self.key
            case "DoesNotExist":
                return f"!{self.key}"
            case "Gt" | "Lt":
                return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{''.join(self.values)}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class LabelSelector(Shape, frozen=True):
    """An empty selector matches all, a null one nothing. Upstream: LabelSelectorAsSelector."""

    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return not self.match_expressions or all(r.matches(labels) for r in self.match_expressions)

    @property
    def empty(self) -> bool:
        return not (self.match_labels or self.match_expressions)

    def anchors(self) -> list[tuple[str, tuple[str, ...]]]:
        """Return each key that a match must have, with the values that it may take."""
        found = [(key, (value,)) for key, value in self.match_labels.items()]
        return found + [(r.key, r.values) for r in self.match_expressions if r.operator == "In"]

    def __str__(self) -> str:
        """Return the selector in kubectl's syntax."""
        pairs = [f"{key}={value}" for key, value in sorted(self.match_labels.items())]
        return ",".join([*pairs, *map(str, self.match_expressions)])


class NodeSelectorTerm(Shape, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty term matches no node. Upstream: nodeSelectorTerm.match."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(r.matches(labels) for r in self.match_expressions)
            and all(r.matches({"metadata.name": name}) for r in self.match_fields)
        )


class NodeSelector(Shape, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """Upstream: NodeSelector.Match."""
        return any(term.matches(name, labels) for term in self.node_selector_terms)
