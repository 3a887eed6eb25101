"""Reads a KubeSchedulerConfiguration into profiles, with the plugins that users installed."""

from dataclasses import replace
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Final

from twin.drivers.inputs.scheduler_format import ARGS, Configuration, PluginSet, ProfileEntry
from twin.drivers.inputs.snapshot.fields import pruned
from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.scenarios.documents import load_located
from twin.scenarios.fields import FROM_FILE, FieldError, errors_under, written_name
from twin.scenarios.profile import Origin
from twin.scheduler.config import (
    DEFAULT_PLUGINS,
    DEFAULT_SCHEDULER,
    PreemptionLimits,
    SchedulerConfig,
    SchedulerProfile,
    Unmodelled,
)
from twin.scheduler.plugin import Filter, Plugin, Score
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit

ENTRY_POINT_GROUP: Final = "twin.scheduler_plugins"
_KIND: Final = "KubeSchedulerConfiguration"
_API_VERSIONS: Final = ("kubescheduler.config.k8s.io/v1", "kubescheduler.config.k8s.io/v1beta3")
_MAX_FILE_BYTES: Final = 8 * 2**20
_PREEMPTION: Final = "DefaultPreemption"
_DYNAMIC_RESOURCES: Final = "DynamicResources"
_GATES: Final = "SchedulingGates"
# These built-in plugins have no class: they are part of the twin's scheduler, or are obsolete.
_IMPLICIT: Final = (
    *(_GATES, "PrioritySort", _DYNAMIC_RESOURCES, _PREEMPTION, "DefaultBinder"),
    *("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"),
)


def read_scheduler_config(path: str | Path) -> SchedulerConfig:
    source = str(path)
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}; check --scheduler-config") from None
    if len(data) > _MAX_FILE_BYTES:
        raise InputError(f"{source}: is over {_MAX_FILE_BYTES >> 20} MiB; check --scheduler-config")
    documents = load_located(data, source)
    found = [(d, lines) for d, lines in documents if isinstance(d, dict) and d.get("kind") == _KIND]
    if len(found) != 1:
        fix = "pass the file that kube-scheduler's --config names, not a ConfigMap around it"
        raise InputError(f"{source}: holds {len(found)} documents of kind {_KIND}; {fix}")
    document, lines = found[0]
    origin = Origin(source, Path(path).parent, lines, {})
    with origin.locating_errors():
        if document.get("apiVersion") not in _API_VERSIONS:
            raise FieldError(f"is not supported; use {_API_VERSIONS[0]}", "apiVersion")
        document = pruned(document, lambda _, item: item is None)
        return _config(Configuration.model_validate(document, context=FROM_FILE), origin.folder)


def _config(written: Configuration, folder: Path) -> SchedulerConfig:
    if written.pod_max_backoff_seconds < written.pod_initial_backoff_seconds:
        raise FieldError("is below podInitialBackoffSeconds; raise it", "podMaxBackoffSeconds")
    profiles: dict[str, SchedulerProfile] = {}
    for index, entry in enumerate(written.profiles or (ProfileEntry(),)):
        with errors_under("profiles", index):
            if not entry.scheduler_name and len(written.profiles) > 1:
                raise FieldError("is missing; name each of several profiles", "schedulerName")
            if entry.scheduler_name in profiles:
                raise FieldError("is taken by an earlier profile; rename it", "schedulerName")
            profiles[entry.scheduler_name] = _ProfileBuilder(entry, written, folder).build()
    defaults, client = SchedulerConfig(), written.client_connection
    return SchedulerConfig(
        profiles=tuple(profiles.values()),
        initial_backoff_ms=written.pod_initial_backoff_seconds * SECOND_MS,
        max_backoff_ms=written.pod_max_backoff_seconds * SECOND_MS,
        # A negative rate turns the limit off.
        qps=float("inf") if client.qps < 0 else client.qps or defaults.qps,
        burst=client.burst or defaults.burst,
    )


class _ProfileBuilder:
    def __init__(self, entry: ProfileEntry, whole: Configuration, folder: Path) -> None:
        self._entry, self._whole, self._folder = entry, whole, folder
        self._installed = {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}
        self._plugins: dict[str, object] = dict.fromkeys(_IMPLICIT)
        self._plugins |= {plugin.name: plugin for plugin, _ in DEFAULT_PLUGINS}
        self._plugins[_PREEMPTION] = PreemptionLimits()
        self._built_in = frozenset(self._plugins)

    def build(self) -> SchedulerProfile:
        entry, whole = self._entry, self._whole
        enabled = self._enabled()
        self._configure(enabled)
        unmodelled = [Unmodelled(f"the plugin {n}") for n in enabled if n not in self._plugins]
        for number, extender in enumerate(whole.extenders, 1):
            resources = tuple(resource.name for resource in extender.managed_resources)
            unmodelled.append(Unmodelled(f"extender {number}", resources))
        if _GATES not in self._at_point(entry.plugins.pre_enqueue):
            unmodelled.append(Unmodelled(f"a queue without {_GATES}"))
        after_failure = self._at_point(entry.plugins.post_filter)
        limits = self._plugins[_PREEMPTION] if _PREEMPTION in after_failure else None
        percentage = entry.percentage_of_nodes_to_score
        return SchedulerProfile(
            name=entry.scheduler_name or DEFAULT_SCHEDULER,
            filters=tuple(plugin for plugin, _ in self._running("filter", Filter)),
            scores=tuple(self._running("score", Score)),
            preemption=limits if isinstance(limits, PreemptionLimits) else None,
            dynamic_resources=_DYNAMIC_RESOURCES in after_failure,
            percentage_of_nodes_to_score=(
                whole.percentage_of_nodes_to_score if percentage is None else percentage
            ),
            unmodelled=tuple(unmodelled),
            installed=frozenset(self._plugins.keys() - self._built_in),
        )

    def _enabled(self) -> list[str]:
        """Return every plugin that is enabled by name, at any extension point."""
        names: dict[str, None] = {}
        for point, plugin_set in self._entry.plugins:
            for side, refs in plugin_set:
                for index, ref in enumerate(refs):
                    with errors_under("plugins", written_name(point), side, index, "name"):
                        self._check_spelling(ref.name)
                        if side == "enabled" and any(r.name == ref.name for r in refs[:index]):
                            raise FieldError("is enabled twice; keep one")
            names |= dict.fromkeys(ref.name for ref in plugin_set.enabled)
        return list(names)

    def _check_spelling(self, name: str) -> None:
        """Refuse a likely typo. Other unknown names may be plugins of the real scheduler."""
        known = {other.lower(): other for other in (*self._built_in, *self._installed)}
        close = get_close_matches(name.lower(), known, n=1, cutoff=0.9)
        if close and name not in known.values():
            raise FieldError(f'no plugin "{name}"; use "{known[close[0]]}"')

    def _configure(self, enabled: list[str]) -> None:
        configured: set[str] = set()
        for index, config in enumerate(self._entry.plugin_config):
            with errors_under("pluginConfig", index, "name"):
                self._check_spelling(config.name)
                if config.name in configured:
                    raise FieldError("is configured twice; keep one")
            configured.add(config.name)
            with errors_under("pluginConfig", index, "args"):
                if config.name in ARGS:
                    args = ARGS[config.name].model_validate(config.args, context=FROM_FILE)
                    self._plugins[config.name] = args.build()
                elif config.name in enabled:
                    self._load(config.name, config.args)
        for name in enabled:
            with errors_under("plugins"):
                self._load(name, {})
        managed = (r for extender in self._whole.extenders for r in extender.managed_resources)
        fit = self._plugins[NodeResourcesFit.name]
        ignored = tuple(resource.name for resource in managed if resource.ignored_by_scheduler)
        if ignored and isinstance(fit, NodeResourcesFit):
            self._plugins[fit.name] = replace(fit, ignored_resources=ignored)

    def _load(self, name: str, args: dict[str, Any]) -> None:
        if name in self._plugins or name not in self._installed:
            return
        point = self._installed[name]
        try:
            cls = point.load()
            if not (isinstance(cls, type) and issubclass(cls, Filter | Score)):
                raise TypeError("it must be a subclass of Filter or Score")
            if getattr(cls, "name", None) != name:
                raise TypeError(f'its class must set name = "{name}"')
            self._plugins[name] = cls.configure(args, self._folder)
        except Exception as error:
            raise FieldError(f"the plugin {name} ({point.value}) did not load: {error}") from error

    def _at_point(self, point: PluginSet) -> dict[str, int]:
        """Return plugins and weights in running order: `multiPoint`, overridden by this point."""
        shared = self._entry.plugins.multi_point
        defaults = {p.name: weight for p, weight in DEFAULT_PLUGINS} | dict.fromkeys(_IMPLICIT, 1)
        inherited = _kept(_kept(defaults, shared) | _weights(shared), point)
        own = _weights(point)
        return {name: own[name] for name in own if name in inherited} | inherited | own

    def _running(self, point: str, cls: type[Plugin]) -> list[tuple[Any, int]]:
        plugin_set: PluginSet = getattr(self._entry.plugins, point)
        for index, ref in enumerate(plugin_set.enabled):
            plugin = self._plugins.get(ref.name)
            # VolumeBinding has a score, which is 0 unless an alpha feature is on.
            if plugin and not isinstance(plugin, cls) and ref.name != "VolumeBinding":
                problem = f"{ref.name} is not a {point} plugin; enable it under multiPoint"
                raise FieldError(problem, "plugins", point, "enabled", index, "name")
        pairs = ((self._plugins.get(n), weight) for n, weight in self._at_point(plugin_set).items())
        return [(plugin, weight) for plugin, weight in pairs if isinstance(plugin, cls)]


def _weights(plugin_set: PluginSet) -> dict[str, int]:
    """A plugin that is named without a weight has 1, whatever its default."""
    return {ref.name: ref.weight or 1 for ref in plugin_set.enabled}


def _kept(weights: dict[str, int], plugin_set: PluginSet) -> dict[str, int]:
    disabled = {ref.name for ref in plugin_set.disabled}
    return {name: weight for name, weight in weights.items() if not disabled & {name, "*"}}
