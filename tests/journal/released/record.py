"""Records in people/ what commit e32a6e7 writes on each database, for test_upgrade.py.

Argument: the `crudsync` command of an environment in which that commit is installed.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[2] / "support"))
import servers
from harness import JOURNAL, Database, edit
from test_upgrade import RECORDED, SHEETS, TABLES


def record(command, db):
    def released(*arguments):
        words = [command, *map(str, arguments), "--db", db.url]
        done = subprocess.run(words, check=True, capture_output=True, stdin=subprocess.DEVNULL)
        return done.stdout.decode()

    db.empty()
    db.sql(*TABLES)
    ddl = released("init", "--sql")
    for table, rows, key in SHEETS:
        released(
            "apply", db.csv(rows), "--table", table, "--cascade", *(["--key", key] * bool(key))
        )
    book = db.folder / "people.xlsx"
    released("export", "people", "--out", book)
    released("apply", edit(book, A2="EDIT", D2="Ripon", A3="EDIT", D3="Derby"))
    shutil.copy(book, RECORDED / f"{db.dialect}.xlsx")
    rows = {}
    for table in JOURNAL[:-1]:
        found = db.backend.query(f"SELECT * FROM {table} ORDER BY 1, 2")
        names = [column[0] for column in db.backend.cursor.description]
        rows[table] = [dict(zip(names, row)) for row in found]
    document = {"ddl": [each.strip() for each in ddl.split(";") if each.strip()], "rows": rows}
    text = json.dumps(document, indent=1, default=lambda time: time.isoformat())
    (RECORDED / f"{db.dialect}.json").write_text(text + "\n")


if __name__ == "__main__":
    for server in (None, servers.postgresql, servers.mariadb):
        with tempfile.TemporaryDirectory() as folder:
            running = server() if server else nullcontext(f"{folder}/test.db")
            with running as url, Database(url, Path(folder)) as database:
                record(sys.argv[1], database)
