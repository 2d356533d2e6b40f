"""Fixtures of the system tests."""

import importlib
import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import REPOSITORY, path_from_env
from harness.console import TIMEOUT_SECONDS, ConsoleProcess
from harness.guest import Guest
from harness.image import Image
from harness.kernel import Kernel
from harness.zynq import board_binary
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="session")
def hardloop():
    """The path of the binary under test."""
    return path_from_env("HARDLOOP")


@pytest.fixture
def client(hardloop, monkeypatch):
    """The Python client's package, which starts the binary under test."""
    monkeypatch.syspath_prepend(REPOSITORY / "python" / "src")
    monkeypatch.setenv("HARDLOOP", str(hardloop))
    return importlib.import_module("hardloop")


@pytest.fixture(scope="session")
def armv7():
    """The path of the Zynq's binary, which is built unless `HARDLOOP_ARMV7` names one."""
    return board_binary()


@pytest.fixture(scope="session")
def public_data():
    """The folder that `HARDLOOP_TEST_DATA` names. Without the variable, the test is skipped."""
    remedy = 'see "Public data" in docs/testing.md'
    if "HARDLOOP_TEST_DATA" not in os.environ:
        pytest.skip(f"needs HARDLOOP_TEST_DATA: {remedy}")
    folder = Path(os.environ["HARDLOOP_TEST_DATA"]).absolute()
    if not folder.is_dir():
        pytest.fail(f"HARDLOOP_TEST_DATA names {folder}, which is not a folder: {remedy}")
    return folder


@pytest.fixture(scope="session")
def kernel():
    return Kernel.fetch(path_from_env("HARDLOOP_CACHE"))


@pytest.fixture
def image(kernel, hardloop, tmp_path_factory):
    """A guest's files, with `hardloop` among them, for a test to add to before it boots."""
    folder = tmp_path_factory.mktemp("image")
    image = Image(folder / "root", kernel)
    image.add_program(hardloop, "/usr/bin/hardloop")
    yield image
    shutil.rmtree(folder)


@pytest.fixture
def guest(image, tmp_path):
    """A freshly booted guest with an isolated core, whose `/work` is the test's `tmp_path`."""
    with closing(Guest(image, tmp_path)) as guest:
        yield guest


@pytest.fixture
def serve(hardloop, tmp_path):
    """Starts `hardloop` with these arguments, and waits for its console."""
    started = []

    def start(*arguments):
        started.append(ConsoleProcess([hardloop, *arguments], tmp_path / f"{len(started)}.log"))
        return started[-1]

    yield start
    for served in started:
        served.process.kill()
        served.process.wait()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def new_page(browser):
    """Opens pages that must raise no error, and fetch nothing from another server."""
    pages, problems = [], []

    def note(request):
        if not request.url.startswith("http://127.0.0.1:"):
            problems.append(request.url)

    def start(width=1200, height=700, **options):
        pages.append(browser.new_page(viewport={"width": width, "height": height}, **options))
        pages[-1].set_default_timeout(1000 * TIMEOUT_SECONDS)
        pages[-1].on("pageerror", lambda error: problems.append(error))
        pages[-1].on("request", note)
        return pages[-1]

    yield start
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def control(hardloop, tmp_path):
    """Gives a command to the rig whose control socket is `socket` in the test's folder."""

    def ask(*command):
        arguments = [hardloop, "control", tmp_path / "socket", "--json", *map(str, command)]
        return json.loads(subprocess.check_output(arguments))

    ask.value = lambda name: ask("get", name)["values"][name]
    return ask


@pytest.fixture
def open_rig(serve, page, tmp_path):
    """Starts a rig on the free clock, paused, and opens its page."""

    def start(rig, *options, page=page):
        fixed = ["--clock=free", "--paused", "--for=forever", "--control", tmp_path / "socket"]
        served = serve("run", rig, *fixed, "--console", "127.0.0.1:0", *options)
        page.goto(served.url)
        expect(page.locator("#state")).to_have_text("paused")
        return served

    return start
