"""Makes a table match a list: pandas, a staging table and three statements. Arguments: URL FILE."""

import sys

import frames

url, file = sys.argv[1:]
frame = frames.read(file)
key, *columns = frame.columns
names = ", ".join(frame.columns)
stored, listed = (", ".join(f"{table}.{name}" for name in columns) for table in ("items", "s"))

prepare = (
    "ANALYZE staging" if url.startswith("postgresql") else "CREATE UNIQUE INDEX k ON staging (id)"
)
assignments = ", ".join(f"{name} = s.{name}" for name in columns)
differs = f"({stored}) IS DISTINCT FROM ({listed})"
update = f"UPDATE items SET {assignments} FROM staging s WHERE items.id = s.id AND {differs}"
delete = "DELETE FROM items WHERE NOT EXISTS (SELECT 1 FROM staging s WHERE s.id = items.id)"
insert = (
    f"INSERT INTO items ({names}) SELECT {names} FROM staging s"
    " WHERE NOT EXISTS (SELECT 1 FROM items WHERE items.id = s.id)"
)
if url.startswith("mysql"):
    assignments = ", ".join(f"items.{name} = s.{name}" for name in columns)
    differs = f"NOT (({stored}) <=> ({listed}))"
    update = f"UPDATE items JOIN staging s ON items.id = s.id SET {assignments} WHERE {differs}"

with frames.engine(url).begin() as connection:
    frames.write(frame, "staging", connection, if_exists="replace")
    for statement in (prepare, delete, update, insert, "DROP TABLE staging"):
        connection.exec_driver_sql(statement)
