"""A webhook with failurePolicy Fail refuses requests while its Service has no serving pod.

Upstream: k8s.io/apiserver/pkg/admission/plugin/webhook/generic/webhook.go,
k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules/rules.go,
k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace/matcher.go.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Final, NamedTuple

from twin.apiserver.endpoints import is_serving
from twin.engine.history import History
from twin.engine.store import Store, Table
from twin.errors import RefusedError
from twin.model import policy
from twin.model.template import Template
from twin.refs import group_of, namespace_of
from twin.run import Doubt
from twin.start.base import Base

_Configuration = policy.ValidatingWebhookConfiguration
_ADMISSION_GROUP: Final = group_of(_Configuration.served_at)
# Upstream constant: the port of a webhook's Service, unless its configuration names another.
HTTPS: Final = 443
_ANY_PORT: Final = "These webhooks answer, though their Services lack the port that is called"


class Attributes(NamedTuple):
    """What a webhook's rules and selectors see of a request."""

    operation: str
    # The plural, and any subresource: `pods/binding`.
    resource: str
    namespace: str
    labels: dict[str, str]
    group: str = ""
    # Those of the object that an update replaces. A selector may match either.
    old_labels: dict[str, str] | None = None

    def to(self, subresource: str) -> "Attributes":
        """A subresource, such as a Scale or a Binding, is an object of its own, without labels."""
        if not subresource:
            return self
        resource = f"{self.resource}/{subresource}"
        return Attributes(self.operation, resource, self.namespace, {}, self.group)


class WebhookError(RefusedError):
    """A webhook could not be called. `lifted()` says whether the write would get through by now."""

    def __init__(self, message: str, workload: str | None, lifted: Callable[[], bool]) -> None:
        super().__init__(message, 500, "WebhookFailed")
        self.workload, self.lifted = workload, lifted


class Webhooks:
    def __init__(self, base: Base, store: Store, history: History) -> None:
        self._base = base
        self._store = store
        self._history = history
        self.enforced = True
        self._tables: tuple[Table[_Configuration], ...] = (
            store.tables[policy.MutatingWebhookConfiguration.kind()],
            store.tables[policy.ValidatingWebhookConfiguration.kind()],
        )
        self._covering: dict[tuple[str, str, str, bool], list[policy.Webhook]] = {}
        # The operations on pods, each with its subresource, that no webhook covers.
        self._unwatched: set[tuple[str, str]] = set()
        for table in self._tables:
            table.watch(self._configuration_changed)

    def _configuration_changed(self, old: object, new: object) -> None:
        self._covering.clear()
        self._unwatched.clear()

    def call(self, request: Attributes, workload: str | None = None) -> None:
        """Raise if a webhook that covers this request cannot be reached."""
        if self.covering(request) and (hook := self.unreachable(request, workload)):
            self._doubt_conditions(hook, workload)
            raise WebhookError(
                f'failed calling webhook "{hook.name}": no endpoints available for '
                f'service "{hook.service_key}"',
                workload,
                lambda: not self.unreachable(request, workload),
            )

    def call_on_pod(
        self, operation: str, template: Template, workload: str | None, subresource: str = ""
    ) -> None:
        """As `call`. Most writes are to pods, and most meet no webhook, which is quick to see."""
        if (key := (operation, subresource)) not in self._unwatched:
            request = Attributes(operation, "pods", template.namespace, template.labels)
            if not self.covering(request := request.to(subresource)):
                self._unwatched.add(key)
            self.call(request, workload)

    def unreachable(
        self, request: Attributes, workload: str | None = None
    ) -> policy.Webhook | None:
        """Upstream: ShouldCallHook."""
        old = request.labels if request.old_labels is None else request.old_labels
        for hook in self.covering(request) if self.enforced else ():
            if (
                any(map(hook.object_selector.matches, (request.labels, old)))
                and self._selects_namespace(hook, request)
                and not self._reachable(hook, workload)
            ):
                return hook
        return None

    def covering(self, request: Attributes) -> list[policy.Webhook]:
        """Return the cluster's fail-closed webhooks whose rules match, whatever they select."""
        operation, resource, namespace, _, group, _ = request
        key = operation, group, resource, bool(namespace)
        if (hooks := self._covering.get(key)) is None:
            hooks = self._covering[key] = []
            # No webhook sees a change to admission itself, so a broken one can always be deleted.
            # Upstream: IsExemptAdmissionConfigurationResource.
            for table in self._tables if group != _ADMISSION_GROUP else ():
                for hook in table.derived(_fail_closed):
                    if any(rule.covers(*key) for rule in hook.rules):
                        hooks.append(hook)
        return hooks

    def _selects_namespace(self, hook: policy.Webhook, request: Attributes) -> bool:
        """Upstream: MatchNamespaceSelector."""
        selector, namespace = hook.namespace_selector, request.namespace
        if request.resource == policy.Namespace.plural:
            return selector.matches(request.labels)
        if not namespace or selector.empty:
            return True
        if namespace not in self._store.namespaces:
            self._history.assume("Namespaces missing from the snapshot have no labels", namespace)
        return selector.matches(self._store.namespace_labels(namespace))

    def is_up(self, hook: policy.Webhook) -> bool | None:
        """Whether it would answer; None if its Service is not in the snapshot."""
        base, key, reference = self._base, hook.service_key, hook.client_config.service
        if reference is None:
            return True
        service, was = self._store.services.get(key), base.store.services.get(key)
        if service is None:
            return False if was or self._sees_services_in(reference.namespace) else None
        # A snapshot of format 1 does not have the port, so the default counts only if it fits.
        port = reference.port or (HTTPS if was and was.tcp_port(HTTPS) else None)
        if (key, port) in base.derived(_ports_lacking):
            self._history.assume(_ANY_PORT, key)
            port = None
        return service.selector is None or is_serving(base, self._store, service, port)

    def _reachable(self, hook: policy.Webhook, workload: str | None) -> bool:
        if (up := self.is_up(hook)) is not None:
            return up
        key = hook.service_key
        summary = f"depends on webhook {hook.name}, whose Service {key} is not in the snapshot"
        remedy = f"add the Services and pods of namespace {namespace_of(key)} with --snapshot"
        self._history.doubt(Doubt("webhook-unseen", workload, summary, remedy))
        return True

    def _sees_services_in(self, namespace: str) -> bool:
        collected = "Service" in self._base.snapshot.collected
        return collected or bool(self._base.store.services.in_namespace(namespace))

    def _doubt_conditions(self, hook: policy.Webhook, workload: str | None) -> None:
        if hook.match_conditions:
            summary = f"is refused by webhook {hook.name} only if its matchConditions hold"
            remedy = "play it with `twin gameday`, or leave the webhook out of the snapshot"
            self._history.doubt(Doubt("webhook-conditions", workload, summary, remedy, True))


def _ports_lacking(base: Base) -> set[tuple[str, int]]:
    """A cluster that runs would not have lasted like this, so the dump is taken to be at fault."""
    tables = (
        base.store.table(cls) for cls in (policy.MutatingWebhookConfiguration, _Configuration)
    )
    return {
        (service.key, reference.port)
        for configuration in chain(*tables)
        for hook in configuration.webhooks
        if (reference := hook.client_config.service) and reference.port
        if (service := base.store.services.get(hook.service_key))
        and not service.tcp_port(reference.port)
    }


def _fail_closed(table: Table[_Configuration]) -> list[policy.Webhook]:
    hooks = (hook for config in table for hook in config.webhooks)
    return [hook for hook in hooks if hook.failure_policy == "Fail" and hook.service_key]


def on_new_pod(
    store: Store, namespace: str, labels: Mapping[str, str], *, mutating: bool
) -> Iterator[tuple[_Configuration, policy.Webhook]]:
    """Yield the mutating, or else the validating, webhooks that would see such a pod."""
    cls = policy.MutatingWebhookConfiguration if mutating else _Configuration
    for configuration, hook in store.table(cls).derived(_on_new_pods):
        if hook.object_selector.matches(labels) and (
            hook.namespace_selector.matches(store.namespace_labels(namespace))
        ):
            yield configuration, hook


def _on_new_pods(table: Table[_Configuration]) -> list[tuple[_Configuration, policy.Webhook]]:
    return [
        (configuration, hook)
        for configuration in table
        for hook in configuration.webhooks
        if any(rule.covers("CREATE", "", "pods", namespaced=True) for rule in hook.rules)
    ]
