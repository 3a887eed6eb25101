"""The throwaway keys, tokens and kubeconfigs of one test API server."""

import json
import secrets
import subprocess
from pathlib import Path

# Only `admin` has rights until a test binds a role to one of the others.
USERS = ("admin", "reader", "player", "nobody")


class Credentials:
    """Writes `kubeconfig` for the admin into the folder, which is also the server's --cert-dir."""

    def __init__(self, folder: Path, server: str, context: str) -> None:
        self._folder, self._server, self._context = folder, server, context
        self.certificate = folder / "apiserver.crt"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        groups = {"admin": ",system:masters"}
        lines = [f"{self.tokens[user]},{user},{user}{groups.get(user, '')}\n" for user in USERS]
        (folder / "tokens.csv").write_text("".join(lines))
        key = folder / "sa.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        self.flags = [
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
        ]
        self.kubeconfig = self.write_kubeconfig("admin")

    def write_kubeconfig(self, user: str) -> Path:
        """A name outside USERS gets a token that the server does not know."""
        name = self._context
        server = {"server": self._server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": user, "user": {"token": self.tokens.get(user, "unknown")}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
        }
        path = self._folder / ("kubeconfig" if user == "admin" else f"kubeconfig-{user}")
        path.write_text(json.dumps(config))
        return path
