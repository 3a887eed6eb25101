"""The studies tell what customers lose, by root cause, and put the background last."""

import re

import pytest

from tests.drivers.studies import clusters as c
from tests.reports.shop import dependent_shop

DB = "default/Deployment/db"


@pytest.fixture
def flags(tmp_path):
    return "--snapshot", dependent_shop(tmp_path), "--assume-none=pdb", "--seed=1", "--jobs=1"


def test_a_sweep_keeps_each_root_cause_of_an_entry_points_loss(study, flags):
    _, found = study("sweep", "node-failure", "--each=node", *flags)

    losses = [f for f in found["findings"] if f["id"] == "customer-impact:default/Ingress/web"]
    assert {f["workload"].rpartition("/")[2]: f["targets"] for f in losses} == {
        "db": ["n0"],
        "api": ["n2"],
        "web": ["n3"],
    }
    *hurt, unharmed = found["targets"]
    assert (unharmed["name"], unharmed["lostSeconds"], unharmed["entryPoints"]) == ("n1", 0, [])
    for target in hurt:
        assert len(target["entryPoints"]) == 2
        each = sum(entry["lostSeconds"] for entry in target["entryPoints"])
        assert target["lostSeconds"] == pytest.approx(each)


def test_a_sweep_shows_lost_seconds_and_ends_with_the_background(cli, study, flags):
    _, found = study("sweep", "node-failure", "--each=node", *flags)
    _, text = cli("sweep", "node-failure", "--each=node", "--all", *flags)

    for target in found["targets"]:
        assert re.search(rf"\d  {target['name']} +\S+ +{target['lostSeconds']:.0f} s ", text)
    findings = re.findall(r"^error +(default/.*)", text, re.MULTILINE)
    (told,) = (line for line in findings if line.startswith(f"{DB} costs"))
    assert told.endswith("and hurts 1 more entry point")
    aside = [line.endswith("(background)") for line in findings]
    assert aside == [False] * (len(aside) - 2) + [True] * 2


def test_a_sweep_without_entry_points_has_no_such_column(cli, tmp_path):
    cluster = c.write(tmp_path / "plain.json", [*c.nodes(2), c.workload("web")])

    _, text = cli("sweep", "node-failure", "--each=node", "--snapshot", cluster, "--jobs=1")

    assert re.search(r"Node +Zone +Affected +Dark", text)
    assert "lose most" not in text


def test_a_search_puts_the_background_last(cli, flags):
    _, text = cli("search", "--faults=failure", "--max-faults=1", *flags)

    *ahead, last = re.findall(r"^error +(default/.*)", text, re.MULTILINE)
    assert ["lost seconds" in line for line in ahead] == [True] * 3
    assert last.startswith("default/Deployment/cron")


def test_a_fix_and_a_plan_say_what_customers_lose(cli, flags):
    _, fixed = cli("fix", "node-failure", "--set=node=n0", *flags)
    _, planned = cli("plan", *flags)

    before, after = re.search(r"Customers lose (\S+) s before, and (\S+) s after", fixed).groups()
    assert float(after) < float(before) / 2
    assert re.search(r"Customers lose \S+ s, summed", planned)
