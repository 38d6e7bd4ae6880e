"""pandas with calamine, a staging table and three statements. Arguments: URL FILE [REPORT]."""

import sys

import frames

url, file, *report = sys.argv[1:]
frame = frames.read(file)

key, *columns = frame.columns[1:]
names = ", ".join([key, *columns])
assignments = ", ".join(f"{name} = s.{name}" for name in columns)
edits = "items.id = s.id AND s.op = 'EDIT'"
update = f"UPDATE items SET {assignments} FROM staging s WHERE {edits}"
delete = "DELETE FROM items WHERE id IN (SELECT id FROM staging WHERE op = 'DELETE')"
insert = f"INSERT INTO items ({names}) SELECT {names} FROM staging WHERE op = 'ADD'"
if url.startswith("mysql"):
    assignments = ", ".join(f"items.{name} = s.{name}" for name in columns)
    update = f"UPDATE items JOIN staging s ON {edits} SET {assignments}"
    delete = "DELETE items FROM items JOIN staging s ON items.id = s.id AND s.op = 'DELETE'"

with frames.engine(url).begin() as connection:
    frames.write(frame.rename(columns={"Action": "op"}), "staging", connection, if_exists="replace")
    for statement in (delete, update, insert, "DROP TABLE staging"):
        connection.exec_driver_sql(statement)

if report:
    frame.assign(Status="applied", Message="").to_excel(report[0], index=False, engine="xlsxwriter")
