"""Draws docs/page.png from a real preview of the samples: python docs/page.py [FILE].

It needs the test extra, and Chromium on the PATH.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import crudsync
from crudsync.api.demo import build_samples

SHEET = """Action,id,name,category_id,price
EDIT,3,,,2.15
EDIT,2,,2,0.06
ADD,7,Paint brush,3,4.50
DELETE,5,,,
"""
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def picture() -> bytes:
    """The top of the page, as a PNG."""
    with TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        build_samples(Path())
        Path("products.csv").write_text(SHEET, encoding="utf-8")
        crudsync.apply("products.csv", "shop.db", dry_run=True, report="preview.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 900, "height": 833})
        page.goto(Path("preview.html").resolve().as_uri())
        return page.screenshot()


if __name__ == "__main__":
    out = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_suffix(".png")
    out.write_bytes(picture())
