"""Profiles of release 0.1.0, as a user, a run or `twin calibrate` writes them."""

import json
from pathlib import Path

import pytest
import yaml

DRAIN = "run drain --set node=a1 --snapshot sweep/inputs/snapshot.json.gz --assume-none pdb"
SAVED = "run-with-change/inputs/profile.yaml"


@pytest.mark.parametrize("profile", ["user-files/profile.yaml", SAVED])
def test_every_key_is_read_as_the_release_read_it(twin, profile):
    """The release saved the first of these profiles as the second."""
    snapshot = "run-with-change/inputs/snapshot.json.gz"
    assert twin("run idle --seed 1 --out run --snapshot", snapshot, "--profile", profile)[0] == 0
    saved = [yaml.safe_load(Path(file).read_text()) for file in ("run/inputs/profile.yaml", SAVED)]
    assert saved[0] == saved[1]


def test_calibrated_profile_replaces_the_inferred_start_up_time(twin):
    inferred = "Start-up times are inferred"
    assert inferred in twin(f"{DRAIN} --seed 1")[1]

    _, out, _ = twin(f"{DRAIN} --seed 1 --profile calibrated.yaml -o json")

    assert inferred not in out
    assert json.loads(out)["workloads"][0]["downtimeSeconds"] == pytest.approx(21, abs=2)
