"""`twin demo`, as a user calls it."""

import shlex

import pytest

from tests.paths import DISRUPTIONS


def test_demo_works_in_an_empty_folder_and_twice(tmp_path, twin):

    first, second = twin("demo"), twin("demo")

    assert first == second
    code, out, err = first
    assert code == 0
    assert out.index("audit:") < out.index("checkout is dark") < out.index("AGREE")
    assert len(out.splitlines()) <= 75
    assert "twin-runs/demo/report.html" in err
    assert "real-3" in (tmp_path / "twin-runs/demo/report.html").read_text("utf-8")


def test_demo_says_how_to_repeat_its_audit(tmp_path, twin):
    _, out, err = twin("demo", "--out", tmp_path / "my demo")

    (line,) = (line for line in err.splitlines() if line.startswith("Repeat the audit: twin "))
    code, again, _ = twin(*shlex.split(line.partition(": twin ")[2]))
    assert code == 1
    assert again in out
    assert str(tmp_path / "my demo/audit.html") in err
    assert "shop/Ingress/store" in (tmp_path / "my demo/audit.html").read_text("utf-8")


@pytest.mark.parametrize("output", ["json", "markdown", "junit"])
def test_demo_gives_programs_only_the_comparison(tmp_path, twin, output):
    code, out, _ = twin("demo", "--out", tmp_path, "-o", output)

    _, compared, _ = twin("compare", tmp_path / "twin", *tmp_path.glob("real-*"), "-o", output)
    assert code == 0
    assert len(out.splitlines()) == len(compared.splitlines())
    assert "shop/" not in out


def test_demo_embeds_the_recording_unchanged(demo):
    for path in (DISRUPTIONS / "game-day").glob("real-*/*.csv"):
        assert (demo / path.parent.name / path.name).read_bytes() == path.read_bytes()
