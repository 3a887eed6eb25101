"""A file that is too large or too deep is refused."""

import json
import subprocess
import sys

import pytest

pytest.importorskip("resource")

# One process reads them all, under caps that a file read in full would break.
READER = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (768 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from twin.scenarios.documents import load_documents
from twin.scenarios.loading import load_scenario
from twin.errors import InputError

def refusal(read):
    try:
        read()
    except InputError as error:
        return str(error)

print(json.dumps([
    [refusal(lambda: load_scenario(path)),
     refusal(lambda: load_documents(open(path, "rb").read(), path))]
    for path in sys.argv[1:]
]))
"""
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(5000))
# Each with what the scenario reader says, then the document reader.
FILES = {
    "[" * 100_000: ("nested deeper", "nested deeper"),
    "{a: " * 100_000: ("nested deeper", "nested deeper"),
    "- " * 100_000: ("nested deeper", "nested deeper"),
    '{"a":' * 100_000 + "1" + "}" * 100_000: ("nested deeper", "nested deeper"),
    CHAIN: ("nested deeper", "nested deeper"),
    LAUGHS: ("aliases expand", "aliases expand"),
    f"a: &a {'x' * 2**20}\nb: [{'*a,' * 10_000}]": ("aliases expand", "aliases expand"),
    f"a: &a\n  ? {'x' * 2**20}\n  : 1\nb: [{'*a,' * 10_000}]": ("aliases expand", "aliases expand"),
    f"params: {{a: {'x' * 2**20}}}\nsteps: [{{wait: '{'${a}' * 10_000}'}}]": ("expand past", None),
    "#" * 9 * 2**20: ("up to 8 MiB", None),
    f"steps: [{{wait: {'9' * 100_000}}}]": ("not a duration", None),
    f"steps:\n- ? {'x' * 10_000}\n  : 1": ("no action", None),
}


def test_files_past_the_limits_are_refused_within_bounded_memory_and_time(tmp_path):
    paths = [tmp_path / f"{number}.yaml" for number in range(len(FILES))]
    for path, text in zip(paths, FILES, strict=True):
        path.write_text(text)
    done = subprocess.run([sys.executable, "-c", READER, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    for refusals, expected in zip(json.loads(done.stdout), FILES.values(), strict=True):
        for refusal, words in zip(refusals, expected, strict=True):
            assert words in refusal if words else refusal is None, (refusal or "")[:300]
            assert len(refusal or "") < 1000
