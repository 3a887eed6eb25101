"""The subcommands, as plain text, so that `twin --help` imports none of them."""

from typing import Final, NamedTuple

# A shell sets this variable when it asks how to complete a command line.
COMPLETE_VARIABLE: Final = "_TWIN_COMPLETE"


class Entry(NamedTuple):
    """A command is the function `name` in `drivers/cli/<name>.py`, unless `target` is set."""

    name: str
    summary: str
    example: str
    # `module:function`
    target: str = ""


GROUPS: Final[dict[str, tuple[Entry, ...]]] = {
    "Rehearse": (
        Entry(
            "audit",
            "Name the top risks of a cluster, or of a pull request; needs no scenario",
            "twin audit --snapshot cluster.json",
        ),
        Entry("demo", "Audit an example cluster, and compare twin with reality", "twin demo"),
        Entry(
            "run",
            "Rehearse a scenario file, or one of the library's",
            "twin run drain --set node=a1 --snapshot cluster.json",
        ),
        Entry(
            "explain",
            "Say where pods would be scheduled, and why",
            "twin explain shop/web-0 --snapshot cluster.json",
        ),
        Entry(
            "graph",
            "Show the entry points, calls, add-ons and tiers that the twin sees",
            "twin graph --snapshot cluster.json",
        ),
    ),
    "Study": (
        Entry(
            "sweep",
            "Rehearse a scenario once for each node, zone or label value",
            "twin sweep node-failure --each node --snapshot cluster.json",
        ),
        Entry(
            "search",
            "Hunt for a short sequence of faults that breaks an expectation",
            "twin search --snapshot cluster.json",
        ),
        Entry(
            "plan",
            "Find the quickest safe order for draining nodes",
            "twin plan -l pool=general --snapshot cluster.json",
        ),
        Entry(
            "fix",
            "Propose changes that turn FAIL into PASS, each proven by a rerun",
            "twin fix drain --set node=a1 --snapshot cluster.json",
        ),
        Entry(
            "regress",
            "Report what is new, worse or fixed since the baseline",
            "twin regress scenarios/ --baseline nightly/",
        ),
    ),
    "Live cluster": (
        Entry("snapshot", "Save a live cluster, read-only", "twin snapshot --out cluster.json.gz"),
        Entry(
            "record",
            "Watch a live cluster into a run folder, read-only",
            "twin record --duration 30m --out runs/incident",
        ),
        Entry(
            "mirror",
            "Follow a live cluster, and rehearse again when it changes",
            "twin mirror lose-a-zone.yaml",
        ),
        Entry(
            "gameday",
            "Forecast a scenario, play it for real, restore, and compare",
            "twin gameday drain --set node=a1 --context staging --dry-run",
        ),
        Entry("restore", "Undo what an interrupted game day left", "twin restore runs/gameday"),
    ),
    "Runs": (
        Entry(
            "compare", "Compare the first run with the others", "twin compare runs/twin runs/real"
        ),
        Entry(
            "replay",
            "Rehearse what a recording shows was done, and compare",
            "twin replay runs/incident",
        ),
        Entry(
            "calibrate",
            "Fit a profile to real runs, or to Prometheus",
            "twin calibrate runs/real --out profile.yaml",
        ),
        Entry("report", "Render a run again", "twin report runs/drain -o markdown"),
    ),
    "Reference": (
        Entry("list", "List the library's scenarios", "twin list", "catalog:list_library"),
        Entry(
            "schema",
            "Print the JSON Schema of scenarios or profiles, for editors",
            "twin schema scenario",
            "catalog:schema",
        ),
        Entry(
            "completion",
            "Print the script that completes commands and flags in a shell",
            "twin completion bash",
        ),
    ),
}
ENTRIES: Final = {entry.name: entry for group in GROUPS.values() for entry in group}
