"""The pytest plugin, in a pytest of its own."""

import pytest

import twin

pytest_plugins = ["pytester"]

DRAIN = "params: {node: a1}\nsteps: [{drain: {node: '${node}', timeout: 1m}}]\n"
TOO_STRICT = DRAIN + "expect: [{workload: deploy/web, minReady: 3}]\n"


@pytest.fixture(autouse=True)
def _only_our_plugin(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p twin")


@pytest.fixture(scope="module", autouse=True)
def _imported_once(shop):
    """pytester forgets the modules that a run imports, and NumPy cannot be imported twice."""
    twin.load_cluster(shop).sweep("drain", each="node", seed=1).render()


def test_scenario_files_are_tests_and_failures_show_cause_and_seed(pytester, shop):
    pytester.makefile(".yaml", fine=DRAIN, strict=TOO_STRICT, typo="steps: [{drian: {}}]")
    pytester.makefile(".yaml", profile="behaviors: []", pod="kind: Pod", cloudbuild="steps: []")
    pytester.path.joinpath("windows.yml").write_text(DRAIN, encoding="utf-16")
    result = pytester.runpytest(f"--twin-snapshot={shop}", "--twin-seed=3", "-m", "twin")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["FAIL*", "*Deployment/web*", "*--twin-seed=3"])
    result.stdout.fnmatch_lines(['*typo.yaml:1: step 1: drian: no action "drian"; use "drain"'])
    assert "Traceback" not in result.stdout.str()


def test_unknown_is_not_a_pass(pytester, shop):
    pytester.makefile(".yaml", cut="duration: 1s\nsteps: [{failNode: {node: a1}}]")
    result = pytester.runpytest(f"--twin-snapshot={shop}", "--twin-seed=1")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["UNKNOWN*"])


def test_a_file_with_each_is_swept(pytester, shop):
    pytester.makefile(".yaml", sweep="each: node\n" + TOO_STRICT)
    result = pytester.runpytest(f"--twin-snapshot={shop}", "--twin-seed=1")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["FAIL*", "*c1*"])


def test_a_parameter_goes_to_the_files_that_declare_it(pytester, shop):
    pytester.makefile(".yaml", drain=DRAIN, idle="steps: []")
    pytester.makeini(f"[pytest]\ntwin_snapshot = {shop}")
    result = pytester.runpytest("--twin-set=node=z9", "--twin-set=zoen=a", "--twin-seed=1")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(['*no node "z9"*', "--twin-set zoen: no scenario that ran has it"])


def test_the_fixture_rehearses_and_a_failing_test_shows_what_it_saw(pytester, shop):
    pytester.makepyfile("""
        def test_each_node(twin):
            for node in twin.cluster.nodes:
                result = twin.rehearse("drain", {"node": node})
                assert result.passed and result.seed == 4

        def test_all_nodes(twin):
            assert twin.rehearse("drain", {"selector": "kubernetes.io/hostname"}).passed
    """)
    result = pytester.runpytest(f"--twin-snapshot={shop}", "--twin-seed=4")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Captured twin call*", "FAIL*", "*--twin-seed=4"])


def test_without_a_cluster_only_files_named_as_scenarios_are_tests_and_they_fail(pytester):
    pytester.makefile(".yaml", other=DRAIN)
    pytester.path.joinpath("drain.scenario.yaml").write_text(DRAIN)
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["no cluster; add --twin-snapshot*"])


def test_a_suite_that_does_not_use_it_loads_nothing_and_keeps_its_package_names(pytester):
    pytester.mkpydir("drivers").joinpath("chrome.py").write_text("NAME = 'chrome'")
    pytester.makepyfile("""
        import sys
        from drivers.chrome import NAME

        def test_nothing_is_loaded(pytestconfig):
            assert pytestconfig.getoption("twin_seed") is None
            assert not {"twin.model", "numpy", "pydantic", "yaml"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
