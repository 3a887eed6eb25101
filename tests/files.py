"""Writes the files that tests read, and searches the files that the product writes."""

import gzip
import json


def listing(*items, kind="List"):
    return {"apiVersion": "v1", "kind": kind, "items": list(items)}


def write(path, content):
    """Content that is neither text nor bytes is written as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def files_with(folder, secret):
    """The files below the folder that hold the text, also if they are compressed."""

    def content(path):
        data = path.read_bytes()
        return gzip.decompress(data) if path.suffix == ".gz" else data

    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if secret.encode() in content(path)]
