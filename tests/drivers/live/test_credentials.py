"""Which cluster is meant, and one clear line when it cannot be used. All addresses are loopback."""

import json
import os
import socket
import time

import pytest

from tests.cluster.control_plane import free_port
from twin.drivers.cli.main import main
from twin.drivers.live.client import explain_refusal
from twin.drivers.live.credentials import load_credentials


def kubeconfig(path, name, port=1, user=None):
    document = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{port}"}}],
        "users": [{"name": name, "user": user or {"token": "the-token"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.write_text(json.dumps(document))
    return path


def complaint(capsys, tmp_path, *flags):
    code = main(["snapshot", "--out", str(tmp_path / "out.json"), *map(str, flags)])
    (line,) = capsys.readouterr().err.splitlines()
    assert "the-token" not in line
    assert not (tmp_path / "out.json").exists()
    return code, line


def test_of_several_kubeconfigs_the_first_chooses_the_context_as_in_kubectl(tmp_path, monkeypatch):
    files = [kubeconfig(tmp_path / n, n, port) for n, port in (("staging", 1), ("production", 2))]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert load_credentials(None, None).configuration.host.endswith(":1")
    assert load_credentials(None, "production").configuration.host.endswith(":2")


def test_no_kubeconfig(capsys, tmp_path):
    code, line = complaint(capsys, tmp_path)
    assert (code, "--kubeconfig" in line, "--snapshot" in line) == (2, True, True)


def test_misspelt_context(capsys, tmp_path):
    file = kubeconfig(tmp_path / "config", "staging")
    code, line = complaint(capsys, tmp_path, "--kubeconfig", file, "--context", "stagin")
    assert (code, line.endswith('use "staging"')) == (2, True)


def test_file_that_is_no_kubeconfig(capsys, tmp_path):
    (tmp_path / "config").write_text("token: [the-token")
    assert complaint(capsys, tmp_path, "--kubeconfig", tmp_path / "config")[0] == 2


def test_nothing_listens(capsys, tmp_path):
    file = kubeconfig(tmp_path / "config", "staging", free_port())
    code, line = complaint(capsys, tmp_path, "--kubeconfig", file)
    assert (code, line.endswith("connection refused")) == (4, True)


def test_server_that_never_answers_is_given_up_within_seconds(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        file = kubeconfig(tmp_path / "config", "staging", mute.getsockname()[1])
        began = time.monotonic()
        code, line = complaint(capsys, tmp_path, "--kubeconfig", file)
    assert (code, line.endswith("no answer in time")) == (4, True)
    assert time.monotonic() - began < 30


def test_credential_plugin_that_fails(capsys, tmp_path):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", "echo session expired >&2; exit 1"],
    }
    file = kubeconfig(tmp_path / "config", "staging", user={"exec": plugin})
    code, line = complaint(capsys, tmp_path, "--kubeconfig", file)
    assert (code, "session expired" in line) == (4, True)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (400, {"message": 'cannot unmarshal {"value": "hunter2"}'}),
        (403, {"message": 'admission webhook "policy" denied the request: hunter2 is weak'}),
        (422, {"details": {"causes": [{"field": "f", "message": 'Invalid value: "hunter2"'}]}}),
        (500, {"message": 'Pod is invalid: Invalid value: "hunter2"'}),
    ],
)
def test_refusals_quote_no_values(code, status):
    explained = explain_refusal(code, json.dumps(status).encode())
    assert explained
    assert "hunter2" not in explained
