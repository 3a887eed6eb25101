"""Defaults follow the release, down to its patch, and the control plane's flags override them."""

import pytest

from tests.twin import builders as b
from twin.engine import features

GATE = features.MAX_UNAVAILABLE_STATEFUL_SET
ON, OFF = f"{GATE.name}=true", f"{GATE.name}=false"


def enabled(version, *pods):
    return b.prepared_of([b.node("a1", version=version), *pods]).base.enabled(GATE)


@pytest.mark.parametrize(
    ("version", "on"),
    [
        ("v1.34.9", False),
        ("v1.35", True),
        ("v1.35.3-eks-1a2b3c", True),
        ("v1.35.4+k3s1", False),
        ("v1.35.10-gke.100", False),
        ("v1.36.0", False),
        ("v1.37.0", True),
        ("v1.40.0", True),
    ],
)
def test_gate_flips_with_patch_releases(version, on):
    assert enabled(version) is on


@pytest.mark.parametrize(
    ("version", "manager", "server", "on"),
    [
        ("v1.34.3", [f"--feature-gates=Other=false,{ON}"], [], True),
        ("v1.34.3", ["--feature-gates", ON], [], True),
        ("v1.34.3", [f"exec manager --feature-gates='{ON}' --feature-gates=A=false"], [], True),
        ("v1.34.3", [f"--feature-gates=Not{ON}"], [], False),
        ("v1.34.3", [], [f"--feature-gates={ON}"], True),
        ("v1.37.0", [f"--feature-gates={OFF}"], [f"--feature-gates={ON}"], False),
    ],
)
def test_feature_gates_override_the_default(version, manager, server, on):
    pods = [
        b.static_pod(name, "a1", args=args)
        for name, args in (("kube-controller-manager", manager), ("kube-apiserver", server))
    ]
    assert enabled(version, *pods) is on


@pytest.mark.parametrize(
    ("version", "nearest"),
    [("v1.28.9", "v1.29"), ("v1.29.0", None), ("v1.37.2", None), ("v1.38.0", "v1.37")],
)
def test_version_out_of_range_runs_as_the_nearest_and_says_so(version, nearest):
    said = b.play([b.node("a1", version=version)], "steps: []").assumptions
    assert (f"behaves as {nearest}" in said) if nearest else ("behaves as" not in said)
