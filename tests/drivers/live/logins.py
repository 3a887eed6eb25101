"""Kubeconfigs and a credential plugin for the tests of the client."""

import json

from twin.drivers.live.client import LiveCluster
from twin.drivers.live.connecting.kubeconfig import find_context

EXEC_API = "client.authentication.k8s.io/v1"


def write_kubeconfig(folder, cluster, user):
    document = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    path = folder / "kubeconfig"
    path.write_text(json.dumps(document))
    return path


def client(folder, cluster, user):
    return LiveCluster(find_context(write_kubeconfig(folder, cluster, user), None))


class Plugin:
    """Answers with what it was last told to issue, and keeps what each run was asked."""

    def __init__(self, folder, **fields):
        self._answer, self._log = folder / "answer.json", folder / "runs.log"
        self._script = folder / "plugin"
        self.does('cat "$ANSWER"')
        env = [{"name": "ANSWER", "value": str(self._answer)}]
        self.user = {"exec": {"apiVersion": EXEC_API, "command": "./plugin", "env": env, **fields}}

    def does(self, command):
        self._script.write_text(
            f'#!/bin/sh\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" >> {self._log}\n{command}\n'
        )
        self._script.chmod(0o700)

    def issue(self, **status):
        answer = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status}
        self._answer.write_text(json.dumps(answer))

    @property
    def runs(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]
