"""Any text and any number come back from every format as they were written."""

import random

import pytest
from reading_files import WRITERS, as_html, rows_of, sheet_of

PIECES = [*"a0 ,;|\t\n\"'\\=<>&#é漢👩", "_x000D_", "<f>", ' hidden="1"', "NULL", "1E5", "TRUE"]


@pytest.mark.parametrize("write", WRITERS)
def test_cells_survive(write):
    chance = random.Random(3)
    rows = [
        [
            round(chance.uniform(-1, 1) * 10 ** chance.randrange(9), chance.randrange(6)),
            "".join(chance.choices(PIECES, k=chance.randint(1, 8))),
        ]
        for _ in range(500)
    ]
    if write is as_html:  # A page does not show line breaks and runs of spaces.
        rows = [[number, " ".join(text.split()) or "a"] for number, text in rows]
    data = write([["Action", "id", "name"], *(["ADD", *row] for row in rows)])
    sheet = sheet_of(data, quote="double")  # One of the texts looks like two rows.
    assert [[float(number), text] for number, text in rows_of(sheet)] == rows
    assert sheet.problems == {}
