"""Fits a profile to real runs, and measures it on runs that it has not seen."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from twin.application.graph import graph_of
from twin.drivers.simulated.prepared import simulate
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.replay.recordings import Recording
from twin.reports.calibrate.calibration import Calibration
from twin.reports.calibrate.fitting import Check, Error, fit, forecast_error
from twin.reports.optional_calls import optional_calls
from twin.scenarios.profile import Profile

# A recording is no more exact than this.
_LEAST_GAIN_S: Final = 0.1


def calibrate(recordings: Sequence[Recording], measured: Calibration) -> Calibration:
    """A run's times are finer than those that were `measured` elsewhere, and so replace them."""
    if not recordings:
        return measured
    fitted = fit([each.real_run for each in recordings], recordings[0].settings)
    # Prometheus has seen these calls made by real users, whose requests a game day may not cover.
    optional = _optional(recordings) - {(call.caller, call.service) for call in measured.calls}
    own = {each[:2] for each in fitted.values}
    values = (*fitted.values, *(each for each in measured.values if each[:2] not in own))
    return Calibration(values, measured.calls, tuple(sorted(optional)))


def _optional(recordings: Sequence[Recording]) -> set[tuple[str, str]]:
    runs, unsure = [], set()
    for each in recordings:
        if each.prepared and each.run.traffic:
            base, scenario = each.prepared.base, each.played or each.scenario()
            runs.append((each.run, graph_of(base, scenario.config(each.profile))))
            # These send requests to pods that were never Ready.
            unsure |= {s.key for s in base.store.services if s.spec.publish_not_ready_addresses}
    return {(caller, service) for caller, service in optional_calls(runs) if service not in unsure}


def checks(
    fitted: Sequence[Recording],
    others: Sequence[Recording],
    measured: Calibration,
    base: Profile,
    tolerance_s: float,
) -> Iterator[Check]:
    """Check each fitted run against a fit to the rest, and each other run against the whole."""
    for recording in (*fitted, *others):
        rest = [each for each in fitted if each is not recording]
        if (rest or measured != Calibration()) and recording.prepared:
            profiles = (base, calibrate(rest, measured).added_to(base))
            before, after = (_error(recording, profile, tolerance_s) for profile in profiles)
            yield Check(str(recording.path), before, after)


def improves(checked: Sequence[Check]) -> bool | None:
    """Whether the fit forecasts unseen runs better; None if there were none.

    Fewer disagreements decide, and between equals a smaller mean error.
    """
    if not checked:
        return None
    if fewer := sum(each.before.disagreements - each.after.disagreements for each in checked):
        return fewer > 0
    gain_s = statistics.mean(c.before.mean_seconds - c.after.mean_seconds for c in checked)
    return round(gain_s, 2) >= _LEAST_GAIN_S


def _error(recording: Recording, profile: Profile, tolerance_s: float) -> Error:
    assert recording.prepared is not None
    prepared = replace(recording.prepared, profile=profile)
    scenario = recording.played or recording.scenario()
    runs = [simulate(prepared, scenario, s, recording.target_seed) for s in default_seeds(prepared)]
    real = recording.run if recording.played else recording.without_steps()
    return forecast_error(runs, real, tolerance_s)
