"""A real browser, which reaches nothing but this machine's loopback."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def launched():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, offline])
