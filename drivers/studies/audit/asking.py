"""The one call by which the command and the Python API ask for an audit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twin.drivers.studies.audit.auditing import Auditor
from twin.drivers.studies.audit.checking import Check
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.trials import Proposal
from twin.errors import InputError
from twin.reports.audit.result import Audit
from twin.reports.verdict.judgement import FailOn

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest


def check_audit(fail_on: FailOn, changes: "Sequence[Manifest]", fix: bool) -> None:
    """Check the arguments that need no cluster."""
    if fail_on == "new" and not changes:
        raise InputError("--fail-on new judges a change; name one with -f, or drop --fail-on")
    if fix and changes:
        raise InputError("--fix proposes changes, and -f judges yours; keep one")


def audit(
    runner: Runner,
    seeds: Sequence[int] | None = None,
    changes: "Sequence[Manifest]" = (),
    fail_on: FailOn = "customer",
    flags: Sequence[str] = (),
    *,
    fix: bool = False,
    partial: bool = False,
) -> Audit:
    """With `changes` or `fix`, the runner's cluster has settled. `flags` name it in commands."""
    check_audit(fail_on, changes, fix)
    auditor = Auditor(runner, seeds, flags)
    if changes:
        return Check(auditor, Proposal(tuple(changes)), fail_on).audit()
    found = auditor.as_found(fail_on, partial)
    if not fix or found.interrupted:
        return found
    from twin.drivers.studies.audit.fixing import with_fixes

    return with_fixes(auditor, found)
