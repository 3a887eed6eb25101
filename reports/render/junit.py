"""Test suites as JUnit XML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree as ET

from twin.reports.render.brief import JunitCase
from twin.words import plain


def render_junit(suites: Mapping[str, Sequence[JunitCase]]) -> str:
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
    # ASCII with character references is valid UTF-8, whatever the terminal's encoding.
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
