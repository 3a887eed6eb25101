"""A webhook with failurePolicy Fail refuses requests while its Service has no serving pod.

Upstream: k8s.io/apiserver/pkg/admission/plugin/webhook/generic/webhook.go,
k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules/rules.go,
k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace/matcher.go.
"""

from twin.apiserver.endpoints import is_serving
from twin.engine.history import History
from twin.engine.store import Store, Table
from twin.errors import RefusedError
from twin.model import policy
from twin.run import Doubt
from twin.start.base import Base


class Webhooks:
    def __init__(self, base: Base, store: Store, history: History) -> None:
        self._base = base
        self._store = store
        self._history = history
        self.enforced = True
        self._tables: tuple[Table[policy.ValidatingWebhookConfiguration], ...] = (
            store.tables[policy.MutatingWebhookConfiguration.kind()],
            store.tables[policy.ValidatingWebhookConfiguration.kind()],
        )

    def check(
        self,
        operation: str,
        resource: str,
        namespace: str,
        labels: dict[str, str],
        *,
        group: str = "",
        workload: str | None = None,
    ) -> None:
        """Raise if a webhook that covers this request cannot be reached."""
        # Upstream: ShouldCallHook.
        for table in self._tables if self.enforced else ():
            for hook in table.derived(_fail_closed):
                target = hook.client_config.service
                if (
                    target is not None
                    and any(_covers(r, operation, group, resource, namespace) for r in hook.rules)
                    and hook.object_selector.matches(labels)
                    and self._selects_namespace(hook, namespace)
                    and not self._reachable(hook, target, workload)
                ):
                    self._doubt_conditions(hook, workload)
                    raise RefusedError(
                        f'failed calling webhook "{hook.name}": no endpoints available for '
                        f'service "{target.namespace}/{target.name}"',
                        500,
                        "WebhookFailed",
                    )

    def _selects_namespace(self, hook: policy.Webhook, namespace: str) -> bool:
        """Upstream: MatchNamespaceSelector."""
        selector = hook.namespace_selector
        if not namespace or selector.empty:
            return True
        if namespace not in self._store.namespaces:
            self._history.assume("Namespaces missing from the snapshot have no labels", namespace)
        return selector.matches(self._store.namespace_labels(namespace))

    def _reachable(
        self, hook: policy.Webhook, target: policy.ServiceReference, workload: str | None
    ) -> bool:
        key = f"{target.namespace}/{target.name}"
        service = self._store.services.get(key)
        if service is not None:
            return service.selector is None or is_serving(self._store, service)
        if key in self._base.store.services or self._sees_services_in(target.namespace):
            return False
        summary = f"depends on webhook {hook.name}, whose Service {key} is not in the snapshot"
        remedy = f"add the Services and pods of namespace {target.namespace} with --snapshot"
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


def _fail_closed(table: Table[policy.ValidatingWebhookConfiguration]) -> list[policy.Webhook]:
    return [hook for config in table for hook in config.webhooks if hook.failure_policy == "Fail"]


def _covers(
    rule: policy.WebhookRule, operation: str, group: str, resource: str, namespace: str
) -> bool:
    """Upstream: Matcher.Matches."""
    main, _, sub = resource.partition("/")
    patterns = {resource, "*/*", f"{main}/*", f"*/{sub}" if sub else "*"}
    return (
        not {"*", operation}.isdisjoint(rule.operations)
        and not {"*", group}.isdisjoint(rule.api_groups)
        and not patterns.isdisjoint(rule.resources)
        and rule.scope in ("*", "Namespaced" if namespace else "Cluster")
    )
