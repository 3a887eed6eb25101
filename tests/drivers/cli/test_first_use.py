"""What a new user types and trips on: pipes, a full disk, near misses and the wrong file."""

import errno
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.paths import TESTS
from twin.drivers.cli.main import main
from twin.errors import nearest
from twin.reports.files import replace_file

CASE = TESTS / "recordings/disruptions/game-day"
CLUSTER = ["--snapshot", str(CASE / "cluster.json.gz")]
HOSTILE = "=1|<script>alert(7)</script>"


@pytest.fixture
def twin(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call


def test_run_sweeps_a_scenario_with_each_unless_a_target_is_set(twin):
    Path("s.yaml").write_text(
        "each: node\nparams: {node: null, timeout: 5m}\n"
        'steps: [{drain: {node: "${node}", timeout: "${timeout}"}}]'
    )
    run = ("run", "s.yaml", *CLUSTER, "--seed", 1, "-o", "json")
    assert json.loads(twin(*run, "--set", "timeout=4m")[1])["study"] == "sweep"
    assert json.loads(twin(*run, "--set", "node=a1")[1])["source"] == "twin"


@pytest.mark.parametrize(
    "command",
    [
        ("sweep", "node-failure", "--each", "node"),
        ("fix", "node-failure", "--set", f"node={HOSTILE}"),
        ("plan",),
    ],
    ids=lambda command: command[0],
)
def test_a_study_takes_names_as_the_snapshot_spells_them(twin, command):
    text = gzip.decompress((CASE / "cluster.json.gz").read_bytes()).decode()
    text = text.replace('"b1"', json.dumps(HOSTILE)).replace("checkout", "[red]checkout")
    Path("c.json").write_text(text)
    code, _, err = twin(*command, "--snapshot", "c.json", "--seed", 1, "--jobs", 1, "--out", "o")
    assert code in (0, 1), err
    page = Path("o/report.html").read_text()
    assert "[red]checkout" in page
    assert "<script>alert(7)" not in page


def test_the_catalog_takes_the_output_flag(twin):
    assert "| node or selector | count, timeout=10m" in twin("list", "-o", "markdown")[1]
    assert twin("schema", "-o", "json") == twin("schema")


def test_a_profile_may_come_through_a_pipe(twin):
    reading, writing = os.pipe()
    os.write(writing, b"behaviors: [{selector: app=web, readyAfter: 100s}]")
    os.close(writing)
    flags = ("--set", "node=a1", "--seed", 1, "--profile", f"/dev/fd/{reading}", "-o", "json")
    _, out, _ = twin("run", "drain", *CLUSTER, *flags)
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
    code, _, err = twin("run", "s.yaml", *CLUSTER, "--runs", 2)
    assert code == 0
    assert err.count('use "node.kubernetes.io/unreachable"') == 1


def test_the_nightly_report_keeps_no_parameter_that_fills_an_env_value(twin):
    env = '{containers: [{name: main, env: [{name: P, value: "${word}"}]}]}'
    Path("s.yaml").write_text(
        "params: {word: null, node: null}\nsteps:\n"
        f"- patch: {{object: deploy/web, patch: {{spec: {{template: {{spec: {env}}}}}}}}}\n"
        '- failNode: {node: "${node}"}'
    )
    sets = ("--set", "word=hunter2", "--set", "node=b1", "--seed", 1, "--jobs", 1)
    assert twin("regress", "s.yaml", *CLUSTER, *sets, "--baseline", "b", "--out", "o")[0] == 0
    written = b"".join(file.read_bytes() for file in Path().glob("[bo]/**/*") if file.is_file())
    assert b"--set word=redacted --set node=b1" in written
    assert b"hunter2" not in written


def test_report_replaces_its_own_page_and_no_other(twin):
    run = TESTS / "reports/folder/format-1"
    Path("index.html").write_text("mine")
    code, _, err = twin("report", run, "--out", "index.html")
    assert (code, Path("index.html").read_text()) == (2, "mine")
    assert "choose another --out" in err
    codes = [twin("report", run, "--out", "page.html")[0] for _ in range(2)]
    assert codes[0] == codes[1] != 2


def test_a_file_is_replaced_whole_or_not_at_all_and_a_link_stays_one(tmp_path):
    def failing():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to(file)
    replace_file(link, [b"who", b"le"])
    with pytest.raises(OSError, match="No space"):
        replace_file(link, failing())
    assert link.is_symlink()
    assert file.read_bytes() == b"whole"
    assert sorted(tmp_path.iterdir()) == [file, link]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_standard_output_on_a_full_disk_is_one_line_and_exit_2():
    program = "import sys; from twin.drivers.cli.main import main; sys.exit(main(['--help']))"
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-c", program], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: standard output: cannot write there (No space left")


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
    code, _, err = twin("run", "idle", *CLUSTER, "-f", "c.yaml")
    assert code == 2
    assert err.startswith(start)


@pytest.mark.parametrize(
    ("typed", "choices", "meant"),
    [
        ("pbd", ["pod", "pdb"], "pdb"),
        ("default/web", ["default/db-2", "default/web-7cc7d-5gqbd"], "default/web-7cc7d-5gqbd"),
        ("Worker-1", ["worker-1", "worker-1-b"], "worker-1"),
        ("wroker-12", ["worker-21", "worker-12"], "worker-12"),
        ("storage", ["web", "db"], None),
    ],
)
def test_the_nearest_name_is_the_one_that_was_meant(typed, choices, meant):
    assert nearest(typed, choices) == meant
