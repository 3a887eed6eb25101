"""Opens reports in the Chromium on PATH, and notes whatever they should not do."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.skipping import program_on_path

# With these, Chromium itself asks nothing of the network.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextmanager
def chromium():
    program = program_on_path("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def opened(browser, path, **options):
    """Yield the page with its charts drawn; it must make no request and log no error."""
    context = browser.new_context(offline=True, **options)
    page = context.new_page()
    page.set_default_timeout(120_000)
    faults = []
    page.on("request", lambda r: r.url == path.as_uri() or faults.append(f"request {r.url}"))
    page.on("console", lambda m: m.type not in {"error", "warning"} or faults.append(m.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.goto(path.as_uri())
    assert not faults
    if page.locator(".chart").count():
        page.wait_for_selector("html[data-charts=drawn]")
    yield page
    context.close()
    assert not faults


def series(page, chart):
    """Return what Plotly drew in a chart, by name."""
    drawn = page.evaluate("id => document.getElementById(id).data", chart)
    return {each["name"]: each for each in drawn}
