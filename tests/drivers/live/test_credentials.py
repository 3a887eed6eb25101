"""Which cluster is meant, and one clear line when it cannot be used. All addresses are loopback."""

import json
import os
import socket
import time

import pytest

from tests.cluster.control_plane import free_port
from twin.drivers.cli.main import main
from twin.drivers.live.client import refusal
from twin.drivers.live.connecting.kubeconfig import find_context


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
    assert find_context(None, None).cluster.url.endswith(":1")
    assert find_context(None, "production").cluster.url.endswith(":2")


def test_first_file_decides_all_of_an_entry_and_paths_are_relative_to_it(tmp_path):
    (tmp_path / "logins").mkdir()
    first, empty = tmp_path / "logins" / "config", tmp_path / "empty"
    first.write_text("users: [{name: staging, user: {tokenFile: token, as: 7, as-groups: null}}]")
    empty.write_text("# Nothing yet.")
    last = kubeconfig(tmp_path / "config", "staging", user={"as": "admin", "as-groups": ["all"]})
    user = find_context(os.pathsep.join(map(str, (first, empty, last))), None).user
    assert user.token_file == str(tmp_path / "logins" / "token")
    assert user.impersonation() == [("Impersonate-User", "7")]


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"token": "the-token", "as-groups": ["viewers"]}, "need an `as`"),
        ({"token": "the-token", "as": ["viewer"]}, "`$.as`"),
        ({"token": "the-token", "as": "one\ntwo"}, "control character"),
        ({"token": "the-token\nand more"}, "malformed"),
        ({"tokenFile": "absent"}, "absent: No such file"),
        ({"client-certificate-data": "the-tokens"}, "malformed"),
        ({"exec": {"args": ["the-token"]}}, "`command`"),
    ],
)
def test_user_that_cannot_be_used(capsys, tmp_path, user, words):
    file = kubeconfig(tmp_path / "config", "staging", user=user)
    code, line = complaint(capsys, tmp_path, "--kubeconfig", file)
    assert (code, words in line) == (2, True), line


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


@pytest.mark.parametrize(
    ("command", "script", "words"),
    [
        ("sh", "echo session expired >&2; exit 1", "session expired"),
        ("sh", "echo the-token", "printed no ExecCredential"),
        ("sh", """echo '{"apiVersion": "v0", "status": {"token": "the-token"}}'""", "answer in"),
        ("./absent", "", "ask the platform team"),
    ],
)
def test_credential_plugin_that_fails(capsys, tmp_path, command, script, words):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": command,
        "args": ["-c", script],
        "installHint": "ask the\nplatform team",
    }
    file = kubeconfig(tmp_path / "config", "staging", user={"exec": plugin})
    code, line = complaint(capsys, tmp_path, "--kubeconfig", file)
    assert (code, words in line) == (4, True), line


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
    explained = str(refusal(code, {}, json.dumps(status).encode()))
    assert explained
    assert "hunter2" not in explained
