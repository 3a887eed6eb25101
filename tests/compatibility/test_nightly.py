"""The baseline, history, waivers and `--out` folder of `twin regress` in release 0.1.0."""

import json
from pathlib import Path

import pytest

FLAGS = "--snapshot sweep/inputs/snapshot.json.gz --assume-none pdb --seed 1 --jobs 1 -o json"
NIGHT = f"regress user-files/scenario.yaml --baseline baseline {FLAGS}"
WAIVERS = "--waivers user-files/waivers.yaml"


def nights():
    return json.loads(Path("baseline/history.json").read_text())["nights"]


def test_an_upgrade_alone_changes_nothing_and_the_history_goes_on(twin):
    (first,) = nights()

    code, out, _ = twin(f"{NIGHT} --out nightly")

    result = json.loads(out)
    assert (code, len(result["unchanged"])) == (0, 2)
    # Were the digests of the scenario or the profile to change, they would be listed as edited.
    assert (result["changes"], result["notes"]) == ([], [])
    assert (len(nights()), nights()[0]) == (2, first)
    assert json.loads(Path("nightly/nightly.json").read_text()) == result


@pytest.mark.parametrize(
    ("name", "waived"),
    [("node-failure", 1), ("drain-single-replica", 2), ("another", 0)],
    ids=["by id", "by workload", "in another scenario"],
)
def test_waivers_cover_what_they_covered(twin, name, waived):
    scenario = Path("user-files/scenario.yaml")
    text = scenario.read_text().replace("drain-single-replica", name)
    # Accept a night without findings first, so that both of the next night's are new.
    scenario.write_text(f"name: {name}\nduration: 1s")
    assert twin(f"{NIGHT} --update")[0] == 0
    scenario.write_text(text)

    result = json.loads(twin(f"{NIGHT} {WAIVERS}")[1])

    assert (len(result["waived"]), len(result["new"])) == (waived, 2 - waived)
