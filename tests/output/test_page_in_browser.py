"""The page in headless Chromium, which is found on the PATH."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import crudsync

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = "</script><img src=x onerror=\"document.title='run'\">{{ 7*7 }}"
TABLE = "it's <b>odd"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        required = "chromium" in os.environ.get("CRUDSYNC_TEST_REQUIRE", "")
        (pytest.fail if required else pytest.skip)("Chromium is not installed.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """300 adds, an edit, a failure, and a delete that cascades to a table with an odd name."""
    folder = tmp_path_factory.mktemp("page")
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        connection.executescript(
            "CREATE TABLE parts (id integer PRIMARY KEY, name text, token text);"
            f'CREATE TABLE "{TABLE}" (id integer PRIMARY KEY,'
            " part integer REFERENCES parts ON DELETE CASCADE);"
            f"INSERT INTO parts VALUES (1, '{'long' * 40}\u202e', NULL), (2, 'peg', 'zq81xv');"
            f'INSERT INTO "{TABLE}" VALUES (1, 2);'
        )
    rows = ["Action,id,name", f'EDIT,1,"{MARKUP.replace('"', '""')}"', "DELETE,2,", "EDIT,9,nut"]
    rows += [f"ADD,{n},p{n}" for n in range(100, 400)]
    (folder / "parts.csv").write_text("\n".join(rows))
    options = {"dry_run": True, "cascade": True, "keep_going": True, "note": MARKUP}
    crudsync.apply(folder / "parts.csv", folder / "shop.db", report=folder / "p.html", **options)
    return folder / "p.html"


@pytest.fixture
def visit(browser, path):
    """Opens the page, which must ask for nothing else, and break no rule of its own policy."""
    requests, complaints, contexts = [], [], []

    def opened(**settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert (set(requests), complaints) == ({path.as_uri()}, [])


def rows(page):
    return page.evaluate(
        "[...document.querySelectorAll('tr[data-kind]')].filter(r => r.checkVisibility()).length"
    )


def test_the_filters_combine_and_count_what_is_not_listed(visit):
    page = visit()
    assert rows(page) == 254
    page.select_option("[name=action]", "Delete")
    assert rows(page) == 2
    page.select_option("[name=table]", TABLE)
    assert rows(page) == 1
    page.select_option("[name=outcome]", "Failed")
    assert rows(page) == 0
    assert page.inner_text("#matches") == f"Filtered by {TABLE}, Delete, Failed: 0 rows shown."
    page = visit()
    page.select_option("[name=action]", "Add")
    assert page.inner_text("#matches").endswith("250 rows shown. 50 more not listed.")
    page.fill("[name=text]", "P345")
    assert page.inner_text("#matches").endswith(
        "1 row shown. 50 more not listed, and not searched."
    )


def test_the_keyboard_reaches_the_filters(visit):
    page = visit()
    for key in ("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text("#matches") == "Filtered by Failed: 1 row shown."
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"


def test_it_reads_without_scripts(visit):
    page = visit(java_script_enabled=False)
    assert page.inner_text("h1") == "1 row has a problem"
    assert page.locator("#cascaded tr[data-kind]").is_visible()
    assert not page.locator("#filters").is_visible()


def test_data_stays_text(visit):
    page = visit()
    assert page.locator("ins").first.inner_text() == MARKUP
    assert page.locator("del").first.inner_text().endswith(r"long\u202e'")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.inner_text("del.masked") == "•••"
    assert "zq81xv" not in page.content()


def test_the_policy_would_stop_markup_that_got_through(browser, path):
    page = browser.new_page()
    forged = "<script>document.title = 'run'</script></main>"
    page.set_content(path.read_text(encoding="utf-8").replace("</main>", forged))
    assert page.title().startswith("1 row has a problem")
    page.close()


def test_it_fits_a_phone(visit):
    page = visit(viewport={"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_it_is_dark_on_a_dark_screen_and_white_on_paper(visit):
    page = visit(color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 23, 29)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert not page.locator("#filters").is_visible()
    assert "p349" in page.inner_text("#changes")
