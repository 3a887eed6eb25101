"""How to start `twin` as a process, and what its exit code means."""

import sys

_MAIN = "import sys; from twin.drivers.cli.main import main; sys.exit(main())"
TWIN = (sys.executable, "-c", _MAIN)
VERDICTS = {0: "PASS", 1: "FAIL", 3: "UNKNOWN"}
