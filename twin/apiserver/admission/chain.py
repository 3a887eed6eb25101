"""The admission plugins that a new pod passes, in order.

Upstream: pkg/kubeapiserver/options/plugins.go, plugin/pkg/admission/priority/admission.go,
plugin/pkg/admission/runtimeclass/admission.go.
"""

from msgspec.structs import replace

from twin.apiserver.admission import defaults
from twin.apiserver.admission.limits import check_limit_ranges, check_quotas
from twin.apiserver.admission.webhooks import Webhooks
from twin.engine.config import Settings
from twin.engine.history import History
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.model import policy
from twin.model.podspec import PodSpec
from twin.model.template import Template
from twin.start.base import Base


class Admission:
    def __init__(self, base: Base, store: Store, settings: Settings, history: History) -> None:
        self._base = base
        self._store = store
        self._settings = settings
        self._history = history
        self._ranges = store.table(policy.LimitRange)
        self._quotas = store.table(policy.ResourceQuota)
        self.webhooks = Webhooks(base, store, history)

    def mutate(self, namespace: str, labels: dict[str, str], spec: PodSpec) -> Template:
        """Run the mutating plugins, and return the template of the pod as it would be stored."""
        spec = replace(spec, node_name="", scheduling_gates=(), lost={})
        spec = defaults.with_resources(spec, self._range_items(namespace))
        spec = defaults.with_label_keys(spec, labels)
        spec = defaults.with_tolerations(spec, self._settings)
        # Upstream: RuntimeClass.prepareObjects.
        if runtime := self._store.table(policy.RuntimeClass).get(spec.runtime_class_name):
            spec = defaults.with_runtime_class(spec, runtime)
        elif spec.runtime_class_name and self._base.saw(policy.RuntimeClass.kind()):
            raise RefusedError(f'pod rejected: RuntimeClass "{spec.runtime_class_name}" not found')
        return self._store.templates.intern(namespace, labels, self._with_priority(spec))

    def validate(self, template: Template, workload: str, now_ms: int) -> None:
        namespace = template.namespace
        self.webhooks.check("CREATE", "pods", namespace, template.labels, workload=workload)
        if ranges := self._range_items(namespace):
            check_limit_ranges(template, ranges)
        if quotas := self._quotas.in_namespace(namespace):
            check_quotas(template, quotas, self._store, now_ms)

    def _range_items(self, namespace: str) -> list[policy.LimitRangeItem]:
        ranges = self._ranges.in_namespace(namespace)
        return [item for limit_range in ranges for item in limit_range.spec.limits]

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        """Upstream: admitPod, getDefaultPriorityClass."""
        classes = self._store.table(policy.PriorityClass)
        name = spec.priority_class_name
        global_defaults = [c for c in classes if c.global_default] if not name else []
        chosen = classes.get(name) or min(global_defaults, key=lambda c: c.value, default=None)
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
            return replace(spec, priority=spec.priority or 0)
        if self._base.saw(policy.PriorityClass.kind()):
            raise RefusedError(f"no PriorityClass with name {name} was found")
        priority = self._base.derived(_priorities_in_use).get(name, spec.priority)
        if priority is None:
            self._history.assume("PriorityClasses missing from the snapshot have value 0", name)
        return replace(spec, priority=priority or 0)


def _priorities_in_use(base: Base) -> dict[str, int]:
    return {t.spec.priority_class_name: t.priority for t in base.store.templates}
