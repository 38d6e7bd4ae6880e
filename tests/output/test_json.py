import io
import json

import pytest
from cli_support import edit, result_of

from crudsync.errors import InputError
from crudsync.model.results import Outcome, Problem
from crudsync.output.json import of_error, of_result, write


def written(document, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    write(document, stream)
    return stream.buffer.getvalue()


def test_a_run_has_the_documented_fields():
    assert json.loads(written(of_result(result_of(edit(3), run=12)))) == {
        "status": "committed",
        "run": 12,
        "plan": "3fa9c1d2e4b5",
        "error": None,
        "database": "shop.db",
        "counts": {"applied": 1, "planned": 0, "skipped": 0, "failed": 0, "rolled_back": 0},
        "files": [],
        "notes": [],
        "side_effects": None,
        "undoable": True,
        "script": None,
        "undo_script": None,
        "statements": [],
        "cascaded": [],
        "rows": [
            {
                "file": "changes.xlsx",
                "sheet": "items",
                "row": 3,
                "table": "items",
                "action": "edit",
                "key": {"id": 3},
                "outcome": "applied",
                "changes": {"price": ["2.00", "2.15"]},
                "cell": None,
                "reason": None,
            }
        ],
    }


def test_an_error_has_the_fields_of_a_run():
    document = json.loads(written(of_error(InputError("No table.", "Use --table."))))
    assert document.keys() == of_result(result_of()).keys() | {"hint"}
    assert (document["status"], document["error"]) == ("error", "No table. Use --table.")


def test_a_failed_row_lists_its_problems():
    row = edit(3, outcome=Outcome.FAILED, problems=[Problem("Too fine.", "Use --round.", "D3")])
    [shown] = json.loads(written(of_result(result_of(row))))["rows"]
    assert shown["cell"] == "D3"
    assert shown["problems"] == [{"cell": "D3", "message": "Too fine.", "hint": "Use --round."}]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("value", "read_back"),
    [
        (2**53 + 1, 2**53 + 1),
        (-(10**30), -(10**30)),
        (b"\x00\xff", "0x00FF"),
        ("日\udcff", "日\udcff"),
        (0.1, 0.1),
    ],
)
def test_values_come_out_without_loss(value, read_back, encoding):
    data = written(of_result(result_of(edit(2, {"v": (None, value)}))), encoding)
    assert json.loads(data.decode(encoding))["rows"][0]["changes"] == {"v": [None, read_back]}


def test_rows_are_written_in_batches_that_join_up():
    rows = json.loads(written(of_result(result_of(*map(edit, range(4001))))))["rows"]
    assert [row["row"] for row in rows] == list(range(4001))
