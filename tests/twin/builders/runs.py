"""Plays a scenario on a list of objects, and queries the timeline."""

import json

from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.snapshot.building import SnapshotBuilder
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import rehearse, run_judged
from twin.scenarios.loading import parse_profile, parse_scenario_file


def prepared_of(objects, profile="assumeNone: [pdb]"):
    builder = SnapshotBuilder()
    for each in objects:
        builder.add(json.loads(json.dumps(each)))
    return prepare(builder.build(), parse_profile(profile.encode(), "profile.yaml"))


def scenario_of(text):
    text = text if isinstance(text, str) else json.dumps(text)
    return parse_scenario_file(text.encode(), "scenario.yaml").fill({}, "default")


def play(objects, scenario, seed=1, **profile):
    return Story(*run_judged(prepared_of(objects, **profile), scenario_of(scenario), seed))


def rehearse_change(folder, objects, change, scenario):
    """Rehearse on seed 1, as `-f` does. `change` is a manifest, a list, or a file's text."""
    path = folder / "change.yaml"
    path.write_text(change if isinstance(change, str) else json.dumps(change))
    manifests = read_manifests([path], "default")
    return rehearse(prepared_of(objects), scenario_of(scenario), [1], manifests)


class Story:
    """A run and its judgement, with queries on the timeline. Times are in seconds."""

    def __init__(self, run, judgement):
        self.run, self.judgement = run, judgement
        self.verdict = judgement.verdict
        self.codes = {finding.code for finding in judgement.findings}
        self.assumptions = " ".join(run.assumptions)

    def rows(self, event, subject="", detail=None):
        """The events of an owner (`Deployment/web`), or of a pod, node or step by name."""
        return [
            row
            for row in self.run.timeline
            if row.event == event
            and subject in ("", row.owner, row.name)
            and detail in (None, row.detail)
        ]

    def times(self, event, subject="", detail=None):
        return [row.time_ms / 1000 for row in self.rows(event, subject, detail)]

    def time(self, event, subject="", detail=None):
        (only,) = self.times(event, subject, detail)
        return only

    @property
    def failed_requests(self):
        return sum(row.failures for row in self.run.traffic)
