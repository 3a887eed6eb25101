"""The page of `twin audit`."""

from twin.reports.audit.brief import audit_brief
from twin.reports.audit.result import Audit
from twin.reports.html.page import render_page


def render_audit(audit: Audit) -> str:
    return render_page("study.html", study="audit", brief=audit_brief(audit))
