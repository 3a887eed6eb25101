"""An audit of a list of objects."""

import pytest

from tests.drivers.studies import clusters as c


@pytest.fixture
def audit(study, tmp_path, monkeypatch):
    """Audits the objects, on seed 1 unless the flags say otherwise. `change` is checked as new."""
    monkeypatch.chdir(tmp_path)

    def run(objects, *flags, change=()):
        snapshot = "--snapshot", c.write(tmp_path / "cluster.json", objects), "--assume-none=pdb"
        if change:
            flags += "-f", c.write(tmp_path / "change.json", change), "--fail-on=new"
        seeds = () if "--runs" in flags else ("--seed", 1)
        return study("audit", *snapshot, *seeds, *flags)

    return run
