"""A rehearsal as JUnit XML: a test case for each finding, and for each workload without one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree as ET

from twin.reports.rehearsal import Rehearsal
from twin.reports.render import outline as say
from twin.reports.verdict.judgement import Finding
from twin.words import plain


class JunitCase(NamedTuple):
    name: str
    # A doubt is an `error`: CI must not show it green.
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    message: str = ""
    lines: Sequence[str] = ()


def render_junit(rehearsal: Rehearsal) -> str:
    outline = say.outline(rehearsal)
    deciding = {finding.id for finding in rehearsal.deciding}
    cases = [
        _case(rehearsal, finding, finding.id in deciding)
        for entry in outline.problems
        for finding in entry.findings
    ]
    cases += [JunitCase(r.workload, lines=[say.figures(rehearsal, r)]) for r in outline.unharmed]
    if rehearsal.verdict == "PASS":
        cases.append(JunitCase("verdict", lines=[say.headline(rehearsal), *rehearsal.assumptions]))
    return junit_document({rehearsal.name: cases})


def junit_document(suites: Mapping[str, Sequence[JunitCase]]) -> str:
    root = ET.Element("testsuites", _counts([case for cases in suites.values() for case in cases]))
    for name, cases in suites.items():
        suite = ET.SubElement(root, "testsuite", {"name": plain(name), **_counts(cases)})
        for case in cases:
            test = ET.SubElement(suite, "testcase", classname=plain(name), name=plain(case.name))
            if case.outcome == "passed":
                body = ET.SubElement(test, "system-out")
            else:
                body = ET.SubElement(test, case.outcome, message=plain(case.message))
            body.text = "\n".join(map(plain, case.lines))
    ET.indent(root)
    # In ASCII, with character references, it is right whatever the terminal's encoding.
    xml = ET.tostring(root, encoding="us-ascii").decode("ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'


def _counts(cases: Sequence[JunitCase]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
    }


def _case(rehearsal: Rehearsal, finding: Finding, deciding: bool) -> JunitCase:
    message = say.sentence(finding)
    facts = {"why": finding.cause, "fix": finding.fix, "seed": rehearsal.seed_of(finding)}
    lines = [f"{finding.severity}: {message}"]
    lines += [f"{key}: {value}" for key, value in facts.items() if value not in (None, "")]
    if not deciding:
        return JunitCase(finding.id, "skipped", f"there before the change: {message}", lines)
    if finding.severity == "unknown":
        return JunitCase(finding.id, "error", message, lines)
    if finding.severity == "error" or rehearsal.fail_on == "warning":
        return JunitCase(finding.id, "failure", message, lines)
    return JunitCase(finding.id, "passed", message, lines)
