"""`twin record`: watches a live cluster, and writes what happens into a run folder."""

from datetime import datetime
from typing import TYPE_CHECKING, Final

from twin.drivers.cli import options
from twin.drivers.cli.destination import new_run_folder, reserve
from twin.drivers.cli.inputs import load_profile, parse_positive_duration
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress

if TYPE_CHECKING:
    from twin.reports.rehearsal import Rehearsal
    from twin.run import Run
    from twin.scenarios.format import Scenario
    from twin.scenarios.profile import Profile

_TICK_S: Final = 0.2


def record(
    duration: options.Duration = None,
    out: options.RunFolder = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    profile: options.ProfileFile = None,
    output: options.Output = options.OutputFormat.TEXT,
) -> None:
    """Watch a live cluster into a run folder, read-only, and judge what happened.

    The folder is written as it goes. The exit code is 0 whatever the verdict.
    """
    duration_ms = parse_positive_duration("--duration", duration) if duration else None
    from twin.drivers.live.client import connect
    from twin.drivers.live.folder import LiveFolder
    from twin.drivers.live.recorder import start_recording
    from twin.drivers.saving import Inputs
    from twin.reports.render.run_brief import run_brief
    from twin.reports.signals import caught_signals
    from twin.scenarios.format import Scenario

    out = out or new_run_folder("record")
    reserve(out)
    loaded_profile = load_profile(profile)
    cluster = connect(kubeconfig, context)
    scenario = Scenario(name="recording", duration_ms=duration_ms)
    with progress("Reading the live cluster") as bar:
        recorder = start_recording(cluster, scenario.config(loaded_profile), bar.update)
    inputs = Inputs(recorder.base.snapshot, scenario, loaded_profile)
    extra = {"scenario": scenario.name, "context": cluster.context, "server": cluster.server}
    folder = LiveFolder(out, inputs, extra)
    with caught_signals() as signals:
        with recorder:
            zero = datetime.now()
            folder.begin(recorder.base.initial)
            folder.started(zero)
            note(f"Recording {cluster.context} into {out}; Ctrl-C ends it.")
            blind = False
            while not signals and (duration_ms is None or recorder.now_ms < duration_ms):
                folder.append(recorder.pump(_TICK_S), (), recorder.take_applied())
                if blind != bool(recorder.watches.blind_since):
                    blind = not blind
                    note(
                        f"warning: a gap begins: {recorder.watches.reason}" if blind else "It ends."
                    )
            cut_short = signals and duration_ms is not None
            until_ms = None if signals else duration_ms
            run = recorder.finish("interrupted" if cut_short else "duration", until_ms)
        folder.append((), (), recorder.take_applied())
        real = folder.finish(judge_runs([run], scenario, loaded_profile))
    show(run_brief(real), output)
    note(f"Report: {out / 'report.html'}")


def judge_runs(runs: "list[Run]", scenario: "Scenario", profile: "Profile") -> "Rehearsal":
    from twin.reports.rehearsal import Rehearsal, worst_first
    from twin.reports.verdict.judge import judge
    from twin.reports.verdict.judgement import Judged

    judged = [Judged(run, judge(run, scenario, scenario.ignores(profile))) for run in runs]
    return Rehearsal(scenario.name, worst_first(judged), scenario.description)
