"""`twin report` makes a run's page again, and overwrites only a page that twin wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.paths import TESTS


def test_report_replaces_its_own_page_and_no_other(twin):
    run = TESTS / "reports/folder/format-1"
    Path("index.html").write_text("mine")
    code, _, err = twin("report", run, "--out", "index.html")
    assert (code, Path("index.html").read_text()) == (2, "mine")
    assert "choose another --out" in err
    codes = [twin("report", run, "--out", "page.html")[0] for _ in range(2)]
    assert codes == [1, 1]


def test_reported_split_sums_to_the_verdicts_downtime(demo, twin, tmp_path):
    code, out, _ = twin("report", demo / "twin", "-o", "json", "--out", tmp_path / "again.html")

    report = json.loads(out)
    assert code == 1
    assert {each["workload"]: each["downtimeSeconds"] for each in report["downtime"]} == {
        each["workload"]: each["downtimeSeconds"] for each in report["workloads"]
    }
    assert (tmp_path / "again.html").read_bytes() == (demo / "twin/report.html").read_bytes()


def test_report_restores_a_deleted_page(demo, twin, tmp_path):
    run = shutil.copytree(demo / "twin", tmp_path / "run")
    (run / "report.html").unlink()

    _, out, _ = twin("report", run)

    assert out.startswith("FAIL")
    assert (run / "report.html").is_file()


def test_run_report_imports_neither_pandas_nor_plotly(demo):
    code = (
        "import sys; from twin.reports.folder import read_rehearsal;"
        "from twin.reports.html.run import render_run; render_run(read_rehearsal(sys.argv[1]));"
        "print([name for name in ('pandas', 'plotly') if name in sys.modules])"
    )

    printed = subprocess.check_output([sys.executable, "-c", code, demo / "twin"], text=True)

    assert printed.strip() == "[]"
