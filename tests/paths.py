"""Where the tests find the repository's files."""

from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
RECORDINGS = TESTS / "recordings"
# The recordings of disruptions on real clusters, a folder for each.
DISRUPTIONS = RECORDINGS / "disruptions"
