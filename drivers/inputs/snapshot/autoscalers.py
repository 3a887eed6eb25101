"""Finds the autoscalers' settings in their own workloads. Only known, harmless values are kept."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Final, TypeAlias

from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.drivers.inputs.snapshot.flags import command_line
from twin.drivers.inputs.snapshot.group_sizes import flags_in_status, group_size
from twin.drivers.inputs.snapshot.originals import Original, Originals, as_json
from twin.engine.addon import Match
from twin.engine.durations import go_duration_ms
from twin.model.podspec import PodObject, PodTemplateSpec
from twin.model.workloads import Deployment
from twin.scenarios.addons import catalog

# Returns the value to keep, or None if the text is not one that the setting takes.
_Reader: TypeAlias = Callable[[str], str | None]
_Candidate: TypeAlias = tuple[PodObject | PodTemplateSpec, Original]


def _matching(pattern: str) -> _Reader:
    return lambda text: text if re.fullmatch(pattern, text, re.ASCII) else None


def _duration(text: str) -> str | None:
    return "0s" if text == "0" else None if go_duration_ms(text) is None else text


def _switch(text: str) -> str | None:
    """A switch without a value is on."""
    if text.lower() in ("", "1", "t", "true"):
        return "true"
    return "false" if text.lower() in ("0", "f", "false") else None


_INTEGER: Final = _matching(r"-?\d{1,10}")
_NUMBER: Final = _matching(r"\d{1,3}(\.\d{0,9})?|\.\d{1,9}")
_EXPANDER: Final = "(random|most-pods|least-waste|least-nodes|price|priority|grpc)"
_CLUSTER_AUTOSCALER: Final[dict[str, _Reader]] = {
    "scan-interval": _duration,
    "expander": _matching(rf"{_EXPANDER}(,{_EXPANDER})*"),
    "max-node-provision-time": _duration,
    "max-nodes-total": _INTEGER,
    "ok-total-unready-count": _INTEGER,
    "max-total-unready-percentage": _NUMBER,
    "expendable-pods-priority-cutoff": _INTEGER,
    "new-pod-scale-up-delay": _duration,
    "enforce-node-group-min-size": _switch,
    "initial-node-group-backoff-duration": _duration,
    "max-node-group-backoff-duration": _duration,
    "scale-down-enabled": _switch,
    "scale-down-utilization-threshold": _NUMBER,
    "scale-down-unneeded-time": _duration,
    "scale-down-unready-time": _duration,
    "scale-down-delay-after-add": _duration,
    "scale-down-delay-after-failure": _duration,
    "max-graceful-termination-sec": _INTEGER,
    "max-pod-eviction-time": _duration,
    "max-scale-down-parallelism": _INTEGER,
    "max-drain-parallelism": _INTEGER,
    "skip-nodes-with-local-storage": _switch,
    "skip-nodes-with-system-pods": _switch,
}
_KARPENTER: Final[dict[str, _Reader]] = {
    "batch-idle-duration": _duration,
    "batch-max-duration": _duration,
    "preference-policy": _matching("Respect|Ignore"),
}
_KARPENTER_GATES: Final = dict.fromkeys(("NodeRepair", "SpotToSpotConsolidation"), _switch)
# A container with one of these is configured by its variables, as Karpenter's chart does it.
_CHART_OPTIONS: Final = ("cluster-name", "karpenter-service")
_QUEUE: Final = "interruption-queue"
# Stands for a value that comes from a ConfigMap or a Secret. No reader accepts it.
_ELSEWHERE: Final = "$(elsewhere)"

# A command may be a shell script, so flags are found in its text.
_FLAG: Final = re.compile(
    r"""(?<![\w-])--([\w-]+)(?:(=|[ \t]+(?!["']?--))["']?([^\s"';\\]*))?""", re.ASCII
)
_MINOR: Final = re.compile(r":v?(1\.\d{1,3})\b[^/]*$", re.ASCII)
_NODES: Final = re.compile(r"(\d{1,9}):(\d{1,9}):(.+)", re.ASCII)


def autoscaler_flags(originals: Originals) -> dict[str, str]:
    """Return the settings, each as `ADDON/NAME`."""
    read = {"cluster-autoscaler": _cluster_autoscaler, "karpenter": _karpenter}
    addons = [each for each in catalog() if each.name in read]
    either = tuple(match for addon in addons for match in addon.match)
    deployments = [each for each, _ in _matched(either, _deployments(originals))]
    pods = [each for each, _ in _matched(either, _pods(originals))]
    found: dict[str, str] = {}
    for addon in addons:
        # A pod may be of an older revision, so pods count only where no Deployment is found.
        containers = [*_running(addon.match, deployments)] or _running(addon.match, pods)
        for container in containers:
            found |= _under(addon.name, read[addon.name](container))
    for item, raw in originals.others:
        if status := flags_in_status(item, raw):
            found |= _under("cluster-autoscaler", status)
    return found


def _under(prefix: str, settings: dict[str, str]) -> dict[str, str]:
    return {f"{prefix}/{name}": value for name, value in settings.items()}


def _deployments(originals: Originals) -> Iterator[_Candidate]:
    for item, raw in originals.others:
        if isinstance(item, Deployment) and item.spec.replicas:
            yield item.spec.template, raw


def _pods(originals: Originals) -> Iterator[_Candidate]:
    last = None
    for pod, raw in originals.pods:
        # Replicas are listed together, and share their labels.
        if pod.metadata.labels is last or not isinstance(pod, PodObject):
            continue
        if pod.status.phase not in ("Succeeded", "Failed"):
            last = pod.metadata.labels
            yield pod, raw


def _running(matches: tuple[Match, ...], candidates: list[_Candidate]) -> Iterator[Json]:
    """Yield each raw container that runs the add-on. Labels point to a pod's first container."""
    for (_, raw), names in _matched(matches, candidates):
        body = as_json(raw)
        spec = dig(body, "spec", "template", "spec") or body.get("spec")
        containers = mappings(dig(spec, "containers"))
        yield from [each for each in containers if each.get("name") in names] or containers[:1]


def _matched(
    matches: tuple[Match, ...], candidates: Iterable[_Candidate]
) -> Iterator[tuple[_Candidate, list[str]]]:
    """Yield those that match, each with the names of its containers that match by their image."""
    images = "|".join(re.escape(match.image) for match in matches if match.image)
    has_image = re.compile(rf"/(?:{images})(?:[:@][^/]*)?$").search
    selectors = [match.selector for match in matches if match.selector]
    # Few pods have one of the values that the selectors ask for, and that is quick to see.
    clues = {value for each in selectors for _, values in each.anchors() for value in values}
    for pod, raw in candidates:
        labels = pod.metadata.labels
        labelled = not clues.isdisjoint(labels.values()) and any(
            each.matches(labels) for each in selectors
        )
        names = [each.name for each in pod.spec.containers if has_image(f"/{each.image}")]
        if names or labelled:
            yield (pod, raw), names


def _cluster_autoscaler(container: Json) -> dict[str, str]:
    flags = _flags(container)
    found = _allowed(dict(flags), _CLUSTER_AUTOSCALER)
    if version := _MINOR.search(str(container.get("image"))):
        found["version"] = version[1]
    for name, text in flags:
        if name == "nodes" and (group := _NODES.fullmatch(text)):
            found |= group_size(group[3], group[1], group[2])
    return found


def _karpenter(container: Json) -> dict[str, str]:
    options = _variables(container) | dict(_flags(container))
    gates = dict(re.findall(r"(\w+) *= *(\w+)", options.get("feature-gates", "")))
    found = _allowed(options, _KARPENTER) | _allowed(gates, _KARPENTER_GATES)
    if _QUEUE in options:
        if "$" not in options[_QUEUE]:
            found[_QUEUE] = "true" if options[_QUEUE] else "false"
    elif not container.get("envFrom") and options.keys() & _CHART_OPTIONS:
        found[_QUEUE] = "false"
    return found


def _allowed(given: dict[str, str], readers: Mapping[str, _Reader]) -> dict[str, str]:
    values = ((name, read(given[name])) for name, read in readers.items() if name in given)
    return {name: value for name, value in values if value}


def _flags(container: Json) -> list[tuple[str, str]]:
    line = command_line(container)
    flags = ((name.replace("_", "-"), mark, value) for name, mark, value in _FLAG.findall(line))
    # The word after a switch is not its value, unless `=` joins them.
    return [
        (name, "" if mark != "=" and _CLUSTER_AUTOSCALER.get(name) is _switch else value)
        for name, mark, value in flags
    ]


def _variables(container: Json) -> dict[str, str]:
    """Return them under the names of the flags that they stand for."""
    return {
        str(each.get("name")).lower().replace("_", "-"): (
            _ELSEWHERE if each.get("valueFrom") else str(each.get("value", ""))
        )
        for each in mappings(container.get("env"))
    }
