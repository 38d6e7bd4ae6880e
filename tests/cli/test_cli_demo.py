"""The demo, the commands that it prints, and those of the manual."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from cli_support import ROOT, crudsync, query
from python_calamine import CalamineWorkbook

from crudsync.api.demo import build_samples, demo
from crudsync.errors import InputError


def run_all(commands, folder):
    assert commands
    for command in commands:
        done = crudsync(*shlex.split(command.replace("\\", "/"), comments=True)[1:], cwd=folder)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize(("arguments", "step"), [([], 1), (["my shop"], -1)])
def test_the_commands_that_the_demo_suggests_work_in_any_order(tmp_path, arguments, step):
    done = crudsync("demo", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    verdicts = re.findall(r"^[○✓✗] [^.:]+", done.stdout, re.MULTILINE)
    assert verdicts == [
        "○ Preview only",
        "✓ Committed as run 1",
        "✓ Committed as run 2",
        "✗ Nothing was changed",
        "○ Preview only",
    ]
    run_all(re.findall(r"^crudsync .*", done.stdout, re.MULTILINE)[::step], tmp_path)
    [shop] = tmp_path.glob("*/shop.db")
    assert query(shop, "SELECT name FROM products WHERE id = 4") == [("Claw hammer",)]
    assert query(shop, "SELECT * FROM MyTable") == [(1, "one"), (2, "TWO"), (4, "four")]
    assert query(shop, "SELECT count(*) FROM partner_sales") == [(3,)]


def test_the_tour_prints_nothing_and_leaves_the_rows_as_they_began(tmp_path, capfd):
    build_samples(tmp_path / "fresh")
    tour = demo(tmp_path / "toured")
    assert capfd.readouterr() == ("", "")
    assert tour.preview.result.plan == tour.applied.result.plan
    assert (tour.applied.result.counts.applied, tour.refused.result.counts.failed) == (6, 5)
    for table in ("categories", "products", "reviews"):
        fresh, toured = (
            query(tmp_path / name / "shop.db", f"SELECT * FROM {table}")
            for name in ("fresh", "toured")
        )
        assert toured == fresh


def test_each_demo_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [demo().directory for _ in "12"] == [Path("crudsync-demo"), Path("crudsync-demo-2")]


@pytest.mark.parametrize("name", ["shop.db", "changes.xlsx", "products.xlsx"])
def test_the_demo_overwrites_nothing(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"already has {name}"):
        demo(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md", "docs/ssis.md"])
def test_the_commands_of_the_manual_work(tmp_path, page):
    """Those in `sh` blocks that name the demo's database or job, or need no database."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    runnable = r"^crudsync (?:merge .*|.*(?:shop\.db|daily\.toml).*)"
    demo(tmp_path)
    run_all(re.findall(runnable, "".join(blocks), re.MULTILINE), tmp_path)


def test_the_job_file_of_the_manual_works(tmp_path):
    [job] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/cli.md").read_text("utf-8"), re.DOTALL)
    build_samples(tmp_path)
    (tmp_path / "manual.toml").write_text(job)
    run_all(["crudsync apply --job manual.toml --date 2027-01-03"], tmp_path)
    assert query(tmp_path / "shop.db", "SELECT order_no FROM partner_sales") == [("A-1001",)]


def test_the_picture_is_of_what_a_run_prints_today():
    def text(svg):
        return [text for text in re.findall(r">([^<]+)</text>", svg) if "Plan" not in text]

    drawn = runpy.run_path(str(ROOT / "docs/summary.py"))["picture"]()
    kept = (ROOT / "docs/summary.svg").read_text(encoding="utf-8")
    assert text(drawn) == text(kept), "Run python docs/summary.py"


def test_the_sample_workbooks_are_what_their_script_builds(tmp_path):
    def cells(path):
        book = CalamineWorkbook.from_path(path)
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }

    script = runpy.run_path(str(ROOT / "samples/build.py"))
    script["build"](tmp_path)
    for name in script["WORKBOOKS"]:
        assert cells(ROOT / "samples" / name) == cells(tmp_path / name)


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    [wheel] = builder.build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    shutil.unpack_archive(wheel, site, "zip")
    from_the_wheel = f"import crudsync; assert crudsync.__file__.startswith({str(site)!r})"
    done = crudsync("demo", cwd=tmp_path, before=from_the_wheel, PYTHONPATH=str(site))
    assert (done.returncode, done.stderr) == (0, "")
    assert "Committed as run 2." in done.stdout


def test_the_python_example_of_the_manual_works(tmp_path, monkeypatch, capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    build_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(code)
    assert "2.15" in capsys.readouterr().out
    assert query(tmp_path / "shop.db", "SELECT undoes FROM crudsync_runs") == [(None,), (1,)]
