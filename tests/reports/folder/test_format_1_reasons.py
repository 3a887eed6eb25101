"""The sentences that only live runs of release 0.1.0 wrote are read as reasons too."""

import pytest

from twin.reports.folder.tables import read_timeline

HEADER = "time,kind,namespace,name,owner,node,event,detail,uid,cause,basis"
SILENT = "its heartbeats stopped; a partition would look the same"
WEBHOOK = "Internal error occurred: failed calling webhook policy.example.com"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (f"Node,,a1,,a1,crashed,,,{SILENT}", "HeartbeatsStopped"),
        ("Node,,a1,,a1,crashed,,,", ""),
        ("Node,,a1,,a1,tainted,gpu:NoSchedule,,set as gpu=a100:NoSchedule", "WithValue"),
        ("Workload,shop,web,Deployment/web,,desired,2,,created", "Created"),
        ("Workload,shop,web,Deployment/web,,desired,0,,deleted", "Deleted"),
        ("Workload,shop,web,Deployment/web,,desired,3,,", ""),
        (f"Step,,1,,,failed,drain,,{WEBHOOK}", "WebhookFailed"),
    ],
)
def test_a_live_sentence_gets_its_reason(tmp_path, row, reason):
    (tmp_path / "timeline.csv").write_text(f"{HEADER}\n1.0,{row},inferred\n")
    assert [event.reason for event in read_timeline(tmp_path / "timeline.csv")] == [reason]
