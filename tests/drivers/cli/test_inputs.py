"""How the command line reads profiles and manifests, and reports what is wrong with them."""

import json
import os
from pathlib import Path

import pytest

from tests.twin import builders as b


def test_a_profile_may_come_through_a_pipe(twin):
    reading, writing = os.pipe()
    os.write(writing, b"behaviors: [{selector: app=web, readyAfter: 100s}]")
    os.close(writing)
    flags = ("--set", "node=a1", "--seed", 1, "--profile", f"/dev/fd/{reading}", "-o", "json")
    _, out, _ = twin("run", "drain", "--snapshot", b.GAME_DAY, *flags)
    os.close(reading)
    (web,) = (each for each in json.loads(out)["workloads"] if each["workload"].endswith("/web"))
    assert 100 <= web["recoveredAfterSeconds"] < 115


def test_a_suspect_manifest_that_a_step_applies_gets_its_warning(twin):
    Path("pod.yaml").write_text(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n"
        "  containers: [{name: c, image: i}]\n"
        "  tolerations: [{key: kubernetes.io/unreachable, operator: Exists}]"
    )
    Path("s.yaml").write_text("steps: [{apply: {file: pod.yaml}}]")
    code, _, err = twin("run", "s.yaml", "--snapshot", b.GAME_DAY, "--runs", 2)
    assert code == 0
    assert err.count('use "node.kubernetes.io/unreachable"') == 1


@pytest.mark.parametrize(
    ("manifest", "start"),
    [
        ("name: x", "error: c.yaml:1: kind: is required"),
        (
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: wbe}\nspec: {replicas: 1}",
            "error: c.yaml:4: Deployment wbe: spec.template: is required",
        ),
    ],
)
def test_a_refused_change_names_its_place_once(twin, manifest, start):
    Path("c.yaml").write_text(manifest)
    code, _, err = twin("run", "idle", "--snapshot", b.GAME_DAY, "-f", "c.yaml")
    assert code == 2
    assert err.startswith(start)
