"""`twin list` and `twin schema`."""

import json

from twin.drivers.cli.main import main
from twin.scenarios.loading import library_names


def test_the_catalog_takes_the_output_flag(twin):
    assert "| node or selector | count, timeout=10m" in twin("list", "-o", "markdown")[1]
    assert twin("schema", "-o", "json") == twin("schema")


def test_list_names_each_scenario_and_what_it_needs(capsys):
    assert main(["list"]) == 0
    assert "needs: node or selector" in capsys.readouterr().out
    assert main(["list", "-o", "json"]) == 0
    assert [entry["name"] for entry in json.loads(capsys.readouterr().out)] == library_names()
