"""A small run is mostly start-up, so it must not load what it does not use."""

import pytest
from cli_support import crudsync, make_items, query
from openpyxl import Workbook

LIBRARIES = """
alembic fsspec jinja2 lxml msoffcrypto numpy openpyxl pandas psycopg pyarrow pydantic pymysql pyodbc
rich.progress rich.prompt sqlalchemy tomllib xlrd
"""
FEATURES = """
api.export api.history api.merge api.per_file api.sync api.undo changes.lists cli.job
databases.generic databases.mssql databases.mysql databases.postgresql databases.script
journal.forgetting journal.migrate journal.row_history output.page output.page_rows
roundtrip.export roundtrip.pending_edits roundtrip.report script sources.formats.html
sources.formats.ods sources.formats.xls sources.formats.xlsb sources.stores.remote workbooks.writer
"""


@pytest.mark.parametrize("file", ["items.csv", "items.xlsx"])
def test_a_plain_apply_loads_only_what_it_uses(tmp_path, file):
    make_items(tmp_path, "ADD,3,washer,1")
    workbook = Workbook()
    workbook.active.title = "items"
    workbook.active.append(["Action", "id", "name", "price"])
    workbook.active.append(["ADD", 3, "washer", 1])
    workbook.save(tmp_path / "items.xlsx")
    assert crudsync("init", "--db", "items.db", cwd=tmp_path).returncode == 0

    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = crudsync("apply", file, "--db", "items.db", "--key", "id", cwd=tmp_path, before=report)

    assert query(tmp_path / "items.db", "SELECT name FROM items WHERE id = 3") == [("washer",)]
    loaded = set(done.stderr.split())
    assert "crudsync.api.pipeline" in loaded
    unused = {*LIBRARIES.split(), *(f"crudsync.{name}" for name in FEATURES.split())}
    assert loaded & unused == set()
