"""The manual's page on approval works from top to bottom, both ways."""

import re
import shlex
import subprocess

import openpyxl
import pytest
from cli_support import ROOT, crudsync, query

from crudsync.api.demo import demo

PRODUCTS = "SELECT id, category_id, price FROM products"


def edit_as_the_colleague(path):
    book = openpyxl.load_workbook(path)
    header, screw, *_ = book["products"].rows
    cells = {name.value: cell for name, cell in zip(header, screw)}
    cells["Action"].value, cells["category_id.name"].value, cells["price"].value = (
        "EDIT",
        "Paint",
        1,
    )
    book.save(path)


@pytest.mark.parametrize("way", ["With crudsync", "With a script"])
def test_a_colleague_edits_a_manager_approves_and_a_dba_runs_it(tmp_path, way):
    common, *ways = (ROOT / "docs/approval.md").read_text(encoding="utf-8").split("\n### ")
    [chosen] = [text for text in ways if text.startswith(way)]
    demo(tmp_path)
    start = query(tmp_path / "shop.db", PRODUCTS)
    plan, states = "", []
    for line in re.findall(r"```sh\n(.*)\n```", common + chosen):
        program, *arguments = shlex.split(line.replace("PLAN", plan))
        if program == "crudsync":
            done = crudsync(*arguments, cwd=tmp_path)
        else:
            done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done
        if "export" in arguments:
            edit_as_the_colleague(tmp_path / "products.xlsx")
        if "approval.html" in arguments:
            plan = re.search(r"Plan (\w+)\.", done.stdout)[1]
            assert plan in (tmp_path / "approval.html").read_text(encoding="utf-8")
        states.append(query(tmp_path / "shop.db", PRODUCTS))
    assert states[-2] == [(1, 3, 1), *start[1:]]
    assert states[:-2] + states[-1:] == [start] * (len(states) - 1)
