"""The admission plugins that a new pod passes, in order.

Upstream: pkg/kubeapiserver/options/plugins.go, plugin/pkg/admission/priority/admission.go,
plugin/pkg/admission/runtimeclass/admission.go, plugin/pkg/admission/serviceaccount/admission.go,
k8s.io/pod-security-admission/admission/admission.go.
"""

from msgspec.structs import replace

from twin.apiserver.admission import defaults, pod_security
from twin.apiserver.admission.limits import PodQuotas, check_limit_ranges
from twin.apiserver.admission.policies import Policies
from twin.apiserver.admission.webhooks import Webhooks
from twin.engine.config import Settings
from twin.engine.history import History
from twin.engine.store import Store, Table
from twin.errors import RefusedError
from twin.model import policy
from twin.model.admission_policy import UNKNOWN
from twin.model.configuration import ServiceAccount
from twin.model.meta import Object
from twin.model.podspec import PodSpec
from twin.model.template import Template
from twin.start.absence import is_absent
from twin.start.base import Base


class Admission:
    def __init__(self, base: Base, store: Store, settings: Settings, history: History) -> None:
        self._base = base
        self._store = store
        self._settings = settings
        self._history = history
        self._ranges = store.table(policy.LimitRange)
        self._runtimes = store.table(policy.RuntimeClass)
        self._priorities = store.table(policy.PriorityClass)
        self._quotas = PodQuotas(store)
        self._violations: dict[tuple[Template, pod_security.Standard], list[str]] = {}
        self.webhooks = Webhooks(base, store, history)
        self.policies = Policies(base, store, history)

    def mutate(self, namespace: str, labels: dict[str, str], spec: PodSpec) -> Template:
        """Run the mutating plugins, and return the template of the pod as it would be stored."""
        spec = replace(spec, node_name="", scheduling_gates=(), lost={})
        spec = defaults.with_resources(spec, self._range_items(namespace))
        spec = defaults.with_label_keys(spec, labels)
        spec = defaults.with_tolerations(spec, self._settings)
        # Upstream: RuntimeClass.prepareObjects.
        if runtime := self._runtimes.get(spec.runtime_class_name):
            spec = defaults.with_runtime_class(spec, runtime)
        elif (name := spec.runtime_class_name) and self._lacks(policy.RuntimeClass, name):
            raise RefusedError(f'pod rejected: RuntimeClass "{name}" not found')
        template = self._store.templates.intern(namespace, labels, self._with_priority(spec))
        self.policies.forget(template)
        return template

    def validate(self, template: Template, workload: str, now_ms: int) -> None:
        self.webhooks.call_on_pod("CREATE", template, workload)
        self.check_rules(template, workload)
        self._quotas.check(template, now_ms)

    def check_rules(self, template: Template, workload: str) -> None:
        """Run the checks whose answer does not depend on what other pods do."""
        self._check_service_account(template)
        self._check_pod_security(template, workload)
        self.policies.check_pod(template, workload)
        if ranges := self._range_items(template.namespace):
            check_limit_ranges(template, ranges)

    def _check_service_account(self, template: Template) -> None:
        """Upstream: Plugin.getServiceAccount."""
        excerpt, namespace = template.spec.excerpt, template.namespace
        name = excerpt.service_account_name if excerpt else ""
        # A namespace's `default` account is made again as soon as it is deleted.
        if name in ("", "default"):
            return
        absent = is_absent(self._base, self._store, ServiceAccount, namespace, name)
        if absent:
            raise RefusedError(f"error looking up service account {namespace}/{name}: not found")
        if absent is None:
            self._history.assume(
                "ServiceAccounts that the snapshot does not list exist", f"{namespace}/{name}"
            )

    def _check_pod_security(self, template: Template, workload: str) -> None:
        """Upstream: Admission.ValidatePod."""
        namespace, minor = template.namespace, self._base.version[1]
        found = self._store.namespaces.get(namespace)
        if not (standard := found and pod_security.enforced(found.metadata.labels, minor)):
            return
        if template.spec.excerpt is None:
            text = (
                "Pods meet their namespace's Pod Security level, which a fresh snapshot would check"
            )
            self._history.assume(text, namespace)
        if (template, standard) not in self._violations:
            self._violations[template, standard] = pod_security.violations(template.spec, standard)
        failed = self._violations[template, standard]
        if not (failed or self._base.snapshot.answers):
            return
        request = self.policies.pod_request(template, workload)
        probed = self.policies.answers.get(request.key(standard), UNKNOWN).outcome
        if probed == "allowed" or (probed == "unknown" and not failed):
            return
        if probed == "unknown":
            self._history.assume("The API server exempts no pod from Pod Security", namespace)
            if not self._base.observed_pods(workload) and pod_security.only_omissions(failed):
                self.policies.excuse_if_mutated(request, "Pod Security")
        checks = ", ".join(failed) or "a dry run was refused"
        raise RefusedError(f'violates PodSecurity "{standard}": {checks}')

    def _lacks(self, cls: type[Object], name: str) -> bool:
        """Whether the cluster has no class of this name, which is not in the store."""
        base = self._base
        stored = (c.was_stored for c in base.store.table(cls))
        if name in base.store.table(cls) or cls.kind() in base.snapshot.collected:
            return True
        if any(stored) or (base.saw(cls.kind()) and name not in base.derived(_classes_in_use)):
            return True
        self._history.assume(f"A {cls.kind()} that the snapshot does not list exists", name)
        return False

    def _range_items(self, namespace: str) -> list[policy.LimitRangeItem]:
        return self._ranges.derived(_items_by_namespace).get(namespace, [])

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        """Upstream: admitPod, getDefaultPriorityClass."""
        name = spec.priority_class_name
        chosen = self._priorities.get(name) if name else self._priorities.derived(_global_default)
        if chosen:
            return replace(
                spec,
                priority=chosen.value,
                priority_class_name=chosen.name,
                preemption_policy=chosen.preemption_policy,
            )
        if name in defaults.SYSTEM_PRIORITIES:
            return replace(spec, priority=defaults.SYSTEM_PRIORITIES[name])
        if not name:
            return spec
        if self._lacks(policy.PriorityClass, name):
            raise RefusedError(f"no PriorityClass with name {name} was found")
        priority = self._base.derived(_priorities_in_use).get(name, spec.priority)
        if priority is None:
            self._history.assume("PriorityClasses missing from the snapshot have value 0", name)
        return replace(spec, priority=priority or 0)


def _items_by_namespace(ranges: Table[policy.LimitRange]) -> dict[str, list[policy.LimitRangeItem]]:
    found: dict[str, list[policy.LimitRangeItem]] = {}
    for each in ranges:
        found.setdefault(each.namespace, []).extend(each.spec.limits)
    return found


def _global_default(classes: Table[policy.PriorityClass]) -> policy.PriorityClass | None:
    return min((c for c in classes if c.global_default), key=lambda c: c.value, default=None)


def _classes_in_use(base: Base) -> frozenset[str]:
    specs = [template.spec for template in base.store.templates]
    return frozenset(
        n for spec in specs for n in (spec.priority_class_name, spec.runtime_class_name)
    )


def _priorities_in_use(base: Base) -> dict[str, int]:
    return {t.spec.priority_class_name: t.priority for t in base.store.templates}
