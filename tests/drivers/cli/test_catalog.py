"""`twin list` and `twin schema`."""


def test_the_catalog_takes_the_output_flag(twin):
    assert "| node or selector | count, timeout=10m" in twin("list", "-o", "markdown")[1]
    assert twin("schema", "-o", "json") == twin("schema")
