"""Gives busybox containers the shell commands that do what a scenario's behaviors say."""

import re

FOREVER_SECONDS = 9999999
UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def seconds(duration: str | float) -> float:
    if duration == "never":
        return FOREVER_SECONDS
    if not isinstance(duration, str):
        return duration
    if not re.fullmatch(r"([\d.]+(ms|h|m|s))+", duration):
        raise ValueError(f"{duration!r}: a recording needs an exact duration")
    parts = re.findall(r"([\d.]+)(ms|h|m|s)", duration)
    return sum(float(number) * UNIT_SECONDS[unit] for number, unit in parts)


def with_commands(manifest: dict, behaviors: list[dict]) -> dict:
    """Fill in, in place, the command of each container that has none."""
    pod = manifest
    while inner := pod.get("spec", {}).get("template") or pod.get("spec", {}).get("jobTemplate"):
        pod = inner
    labels = {f"{key}={value}" for key, value in pod.get("metadata", {}).get("labels", {}).items()}
    matching = [entry for entry in behaviors if set(entry["selector"].split(",")) <= labels]
    for group in ("initContainers", "containers"):
        for container in pod.get("spec", {}).get(group, []):
            names = {container["name"], None} if group == "containers" else {container["name"]}
            behavior = {}
            for entry in matching:
                if entry.get("container") in names:
                    behavior |= entry
            if "command" not in container:
                container["command"] = ["sh", "-c", _script(container, behavior)]
    return manifest


def _script(container: dict, behavior: dict) -> str:
    def sleep(key: str, default: object) -> str:
        return f"sleep {seconds(behavior.get(key, default)):.10g}"

    script = f"trap '{sleep('stopAfter', 0)}; exit {behavior.get('stopCode', 0)}' TERM; "
    if probe := container.get("readinessProbe") or container.get("startupProbe"):
        serve = f"httpd -f -p {probe['httpGet']['port']} -h /www"
        script += f"({sleep('readyAfter', 0)} && exec {serve}) & "
        if "unhealthyAfter" in behavior:
            script += f"server=$!; ({sleep('unhealthyAfter', 0)}; kill $server) & "
    return script + f"{sleep('exitAfter', 'never')} & wait $!; exit {behavior.get('exitCode', 0)}"
