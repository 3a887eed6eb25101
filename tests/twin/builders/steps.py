"""The steps and scenarios that many tests play."""

# Single steps.
DRAIN_A1 = {"drain": {"node": "a1", "timeout": "10m"}}
DRAIN_A1_AT_5S = {"at": 5, "drain": {"node": "a1"}}
RESELECT_WEB = {"patch": {"object": "svc/web", "patch": {"spec": {"selector": {"app": "other"}}}}}


def patch_web(**spec):
    return {"patch": {"object": "deploy/web", "patch": {"spec": spec}}}


def scale(workload, replicas):
    return {"scale": {"workload": workload, "replicas": replicas}}


def scale_web(replicas):
    return scale("deploy/web", replicas)


# Whole scenarios.
CRASHING_A1 = "steps: [failNode: {node: a1}]"


def draining_a1(timeout):
    return f"steps: [drain: {{node: a1, timeout: {timeout}}}]"
