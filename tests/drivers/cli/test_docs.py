"""The manual's examples work.

`sh` and `console` blocks are run, and exit 0 unless a line ends in `# exit N`. A `console` block
shows the real output, with `...` for lines that it leaves out. In `shell` blocks, which need a
cluster or files of the reader's own, commands and flags must exist. `yaml` blocks that begin with
`# scenario` or `# profile` must load.
"""

import re
import shlex
from pathlib import Path

import pytest

from tests.drivers.cli import reference
from tests.paths import ROOT
from twin.drivers.cli.commands import ENTRIES
from twin.drivers.cli.invocation import application
from twin.drivers.cli.main import main
from twin.scenarios.loading import parse_profile, parse_scenario_file

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(page):
    """Yield each command that can be run, with the output that the page shows for it."""
    for language, text in blocks(page, "sh", "console"):
        joined = text.replace("\\\n", " ")
        if language == "console":
            yield from re.findall(r"^\$ (twin .*)\n((?:(?!\$ ).*\n)*)", joined, re.MULTILINE)
        else:
            yield from ((line, "...") for line in re.findall(r"^ *(twin .*)", joined, re.MULTILINE))


def is_excerpt(shown, printed):
    """Compare the words, since a terminal's width decides where lines break."""
    parts = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in parts)
    return re.fullmatch(pattern, " ".join(printed.split()))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def pages_with(find):
    return [pytest.param(page, id=str(page.relative_to(ROOT))) for page in PAGES if find(page)]


def formats(page):
    texts = (text for _, text in blocks(page, "yaml"))
    return [text for text in texts if text.startswith(("# scenario", "# profile"))]


@pytest.mark.parametrize("page", pages_with(lambda page: list(commands(page))))
def test_commands_that_need_no_cluster_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "tests"):
        Path(folder).symlink_to(ROOT / folder)
    for line, shown in commands(page):
        expected = re.search(r"# exit (\d)", line)
        code = main(shlex.split(line, comments=True)[1:])
        printed = capsys.readouterr()
        assert code == (int(expected[1]) if expected else 0), (line, printed)
        assert is_excerpt(shown, printed.out), f"{line}\n{printed.out}"


@pytest.mark.parametrize("page", pages_with(lambda page: blocks(page, "shell")))
def test_other_commands_have_flags_that_exist(page):
    for _, text in blocks(page, "shell"):
        lines = text.replace("\\\n", " ")
        for name, rest in re.findall(r"(?:^|[|&$] |kubectl )twin (\w+)([^|&#\n]*)", lines, re.M):
            parameters = application(ENTRIES[name]).params
            known = {flag for each in parameters for flag in each.opts + each.secondary_opts}
            unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", rest)
            used = set(re.findall(r" (--?[a-z][\w-]*)", unquoted))
            assert used <= {*known, "--help"}, f"twin {name}{rest}"


@pytest.mark.parametrize("page", pages_with(formats))
def test_scenarios_and_profiles_load(page):
    for text in formats(page):
        if text.startswith("# profile"):
            assert parse_profile(text.encode(), page.name).written()
        else:
            file = parse_scenario_file(text.encode(), page.name)
            required = [name for name, default in file.params.items() if default is None]
            assert file.fill(dict.fromkeys([*required, *file.one_of[:1]], "a")).written()


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [each for each in ROOT.glob("docs/*.md") if f"(docs/{each.name}" not in readme] == []


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), (
        "run python -m tests.drivers.cli.reference"
    )
