"""What a snapshot and a run folder keep of entry points and calls, and what they never do."""

import json

import twin
from tests.files import files_with, listing, write
from tests.paths import TESTS
from tests.twin import builders as b
from tests.twin.application.shop import NODES, app, ingress
from twin.drivers.cli.main import main
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.reports.folder import read_run

PASSWORD = "hunter2secret"
URL = f"postgres://app:{PASSWORD}@db:5432/shop?password={PASSWORD}"


def calling(name, value):
    env = [{"name": "DSN", "value": value}]
    container = {
        "env": env,
        "args": [f"--dsn={value}"],
        "envFrom": [{"configMapRef": {"name": "c"}}],
    }
    return b.deployment(name, container=container, affinity=b.preferring("c1"))


def run(*argv):
    return main(["run", "node-failure", "--set", "node=a1", "--seed", "1", *map(str, argv)])


def test_a_password_in_a_connection_string_reaches_no_file_and_its_call_does(tmp_path, capsys):
    shop = ingress("shop", "web", annotations={"example.com/auth": PASSWORD})
    settings = b.item("v1", "ConfigMap", "c", data={"url": URL.replace("@db", "@cache")})
    items = [*NODES, shop, settings, calling("web", URL), b.service("web")]
    items += [each for name in ("db", "cache", "queue") for each in app(name, "a1")]
    cluster = write(tmp_path / "cluster.json", listing(*items))
    change = listing(calling("web", URL.replace("@db", "@queue")), shop)
    out, again = tmp_path / "out", tmp_path / "again"

    assert run("--snapshot", cluster, "-f", write(tmp_path / "f.json", change), "--out", out) == 1
    inputs = out / "inputs"
    saved = "--snapshot", inputs / "snapshot.json.gz", "-f", inputs / "changes.yaml"
    assert run(*saved, "--out", again) == 1

    assert files_with(out, PASSWORD) == []
    assert PASSWORD not in "".join(capsys.readouterr())
    for folder in (out, again):
        called = [
            [c.service for c in read_run(f).run.graph.calls] for f in (folder / "without", folder)
        ]
        assert called == [["default/cache", "default/db"], ["default/cache", "default/queue"]]
    (entry,) = json.loads((out / "run.json").read_text())["entryPoints"]
    assert (entry["entryPoint"], entry["peakErrorRate"]) == ("default/Ingress/shop", 1)
    assert entry["lostSeconds"] > 300
    stored = twin.open_run(out)
    assert list(stored.entry_points().lost_seconds) == [entry["lostSeconds"]]
    assert list(stored.losses().error_rate.iloc[[0, -1]]) == [1, 0]


def test_a_format_1_snapshot_says_what_a_fresh_one_would_add_also_once_saved_again(
    tmp_path, capsys
):
    old = TESTS / "compatibility/format-1/sweep/inputs/snapshot.json.gz"
    write_snapshot(read_snapshot([old]), tmp_path / "again.json")
    for path in (old, tmp_path / "again.json"):
        assert main(["run", "idle", "--snapshot", str(path)]) == 0
        assert "A fresh one would add entry points" in " ".join(capsys.readouterr().out.split())
