"""`twin regress` keeps secret parameters out of the files that it writes."""

from pathlib import Path

from tests.twin import builders as b


def test_the_nightly_report_keeps_no_parameter_that_fills_an_env_value(twin):
    env = '{containers: [{name: main, env: [{name: P, value: "${word}"}]}]}'
    Path("s.yaml").write_text(
        "params: {word: null, node: null}\nsteps:\n"
        f"- patch: {{object: deploy/web, patch: {{spec: {{template: {{spec: {env}}}}}}}}}\n"
        '- failNode: {node: "${node}"}'
    )
    sets = ("--set", "word=hunter2", "--set", "node=b1", "--seed", 1, "--jobs", 1)
    folders = ("--baseline", "b", "--out", "o")
    assert twin("regress", "s.yaml", "--snapshot", b.GAME_DAY, *sets, *folders)[0] == 0
    written = b"".join(file.read_bytes() for file in Path().glob("[bo]/**/*") if file.is_file())
    assert b"--set word=redacted --set node=b1" in written
    assert b"hunter2" not in written
