"""Fixtures for the real command, a real browser and Open3D.

What a machine lacks is skipped, unless REGOT_REQUIRE_ALL=1 makes that a failure.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from regot import RegotError
from regot.compute import libraries

BROWSERS = "chromium", "chromium-browser", "google-chrome"
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL with no graphics card.
]
PLOTS_DRAWN = """() => [...document.querySelectorAll('.plotly-graph-div')].every(
    plot => plot.dataset.drawn && plot.querySelector('.trace, canvas'))"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REGOT_REQUIRE_ALL") == "1":
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (REGOT_REQUIRE_ALL=1)"
    return report


pytest_make_collect_report = pytest_runtest_makereport  # A whole module may be skipped, too.


@pytest.fixture(scope="session")
def data():
    """The folder of bundled scans."""
    return Path(__file__).resolve().parent.parent / "data"


@pytest.fixture(scope="session")
def program():
    """`program(*names)` is the path of the first that is installed."""

    def find(*names):
        return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
            f"{names[0]} is not installed"
        )

    return find


@pytest.fixture(scope="session")
def local_cluster():
    """`local_cluster(threads)` starts a Dask cluster of one worker, on the loopback alone."""
    distributed = pytest.importorskip("distributed")
    return lambda threads: distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="session")
def cli():
    """`cli(*args, env={...})` runs the command. Other keywords go to `subprocess.run`."""

    def run(*args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
        command = [sys.executable, "-m", "regot", *map(str, args)]
        return subprocess.run(command, env=os.environ | (env or {}), text=True, **options)

    return run


@pytest.fixture(scope="session")
def open3d():
    try:
        return libraries.open3d()
    except RegotError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")  # While it runs, playwright holds the thread's event loop.
def chromium(program):
    executable = program(*BROWSERS)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)


@pytest.fixture
def open_page(chromium):
    """`open_page(path)` is playwright's page, its plots drawn with no error and no request."""
    context = chromium.new_context(viewport={"width": 1200, "height": 900}, offline=True)
    context.set_default_timeout(90_000)
    faults = []

    def on_request(request):
        if not request.url.startswith(("data:", "blob:")) and not request.is_navigation_request():
            faults.append(f"requested {request.url}")

    def visit(path):
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", on_request)
        page.goto(Path(path).resolve().as_uri())
        assert not faults
        page.wait_for_function(PLOTS_DRAWN)
        assert not page.locator(".no-webgl").count()
        assert not faults
        return page

    yield visit
    context.close()
    assert not faults
