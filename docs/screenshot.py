"""Takes the README's picture of the demo's report: python docs/screenshot.py. It needs Chromium."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import graft


def main(to: Path) -> None:
    with TemporaryDirectory() as scratch, chdir(scratch), sync_playwright() as playwright:
        report = (graft.demo().path / "report.html").resolve()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        page = browser.new_page(viewport={"width": 1200, "height": 870})
        page.goto(report.as_uri())
        page.screenshot(path=to)


if __name__ == "__main__":
    main(Path(__file__).resolve().parent / "figures/report.png")
