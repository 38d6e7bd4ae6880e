"""Files inside gzip, zip and encryption, and files that are built to exhaust their reader."""

import gzip
import io
import sqlite3
import struct
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from msoffcrypto.format.ooxml import OOXMLFile
from reading_files import (
    WRITERS,
    as_csv,
    as_html,
    as_ods,
    as_spreadsheetml,
    as_xlsx,
    found,
    rewritten,
    rows_of,
    sheet_of,
    zipped,
)

import crudsync
from crudsync.errors import InputError
from crudsync.sources import limits

PASSWORD = "CRUDSYNC_WORKBOOK_PASSWORD"


@pytest.fixture
def shop(tmp_path):
    """Applies files to a database whose tables have no keys, so that a second run would show."""
    database, inbox = tmp_path / "shop.db", tmp_path / "inbox"
    inbox.mkdir()
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("CREATE TABLE items (name text); CREATE TABLE kinds (label text)")

        def apply(files, source="", **options):
            for name, data in files.items():
                (inbox / name).write_bytes(data)
            result = crudsync.apply(inbox / source, str(database), **options)
            rows = connection.execute("SELECT * FROM items UNION ALL SELECT * FROM kinds")
            return result, [name for (name,) in rows]

        yield apply


def item(name):
    return as_csv([["Action", "name"], ["ADD", name]])


@pytest.mark.parametrize("write", WRITERS)
def test_any_format_in_gzip(write):
    sheet = sheet_of(gzip.compress(write()), file="items.dat.GZ")
    assert (sheet.table, list(sheet.cells[1])) == ("items", ["Bolt", "Nut"])


def test_gzip_that_is_cut_short():
    with pytest.raises(InputError, match="cut short"):
        found(gzip.compress(as_csv())[:-4])


def test_a_zip_is_one_file_of_several_tables_and_is_applied_once(shop):
    members = {
        "day10/items.csv": item("c"),
        "day2/items.csv.gz": gzip.compress(item("b")),
        "book.xlsx": as_xlsx([["Action", "name"], ["ADD", "a"]]),
        "kinds.csv": b"Action,label\nADD,metal\n",
        "day2/": "",
        "README.txt": "Hello",
        "__MACOSX/._kinds.csv": b"\0\5\26\7",
        "~$book.xlsx": b"\0",
    }
    result, names = shop({"drop.zip": zipped(members)})
    assert names == ["a", "b", "c", "metal"]
    assert [note for note in result.notes if "README.txt" in note and "MACOSX" not in note]
    result, names = shop({"drop.zip": zipped(dict(reversed(members.items())))})
    assert (len(names), [file.already_applied for file in result.files]) == (4, [True])
    _, names = shop({"drop.zip": zipped({**members, "kinds.csv": b"Action,label\nADD,wood\n"})})
    assert names == ["a", "b", "c", "metal", "wood"]


def test_a_bad_row_in_a_zip_is_named_and_its_report_can_be_sent_back(shop, tmp_path):
    data = zipped({"a/items.csv": item("a"), "kinds.csv": b"Action,label\nAD,metal\n"})
    result, names = shop({"drop.zip": data}, report=tmp_path / "report.xlsx")
    failed = [row.sheet for row in result.rows if row.outcome == "failed"]
    assert (failed, names) == (["kinds.csv"], [])
    _, names = shop({}, tmp_path / "report.xlsx", action_word="AD=add")
    assert names == ["a", "metal"]


def test_a_folder_search_takes_only_archives_of_readable_files(shop):
    files = {
        "items.csv.gz": gzip.compress(item("a")),
        "dump.sql.gz": gzip.compress(b"SELECT 1"),
        "photos.zip": zipped({"a.png": b"\x89PNG"}),
    }
    result, names = shop(files)
    assert (result.ok, names) == (True, ["a"])
    assert all(name in " ".join(result.notes) for name in ("dump.sql.gz", "photos.zip"))


def test_the_sheet_option_picks_a_file_of_a_zip(shop):
    files = {"a.zip": zipped({"items.csv": item("a"), "new.csv": item("b")})}
    assert shop(files, sheet="new.csv=items")[1] == ["b"]
    with pytest.raises(InputError, match="no sheet or file that --sheet old names"):
        shop(files, sheet="old")


def test_the_only_file_in_a_named_zip_may_have_any_extension(shop):
    assert shop({"a.zip": zipped({"items.dat": item("a")})}, "a.zip")[1] == ["a"]


def in_bzip2():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("items.csv", item("a"))
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"a.png": "", "b.png": ""}), "no workbook or CSV file"),
        (zipped({"items.csv": item("a"), "more.zip": zipped({})}), "another zip"),
        (zipped({"items.csv": zipped({"items.csv": item("a")})}), "not a workbook"),
        (zipped({"items.csv": item("a"), "Items.csv": item("b")}), "two files called"),
        (zipped({"items.csv": item("a"), "kinds.csv": b"\xff"}), r"a\.zip/kinds\.csv"),
        (gzip.compress(gzip.compress(item("a"))), "another archive"),
        (in_bzip2(), "other than Deflate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_archives_that_are_refused(shop, data, cause):
    with pytest.raises(InputError, match=cause):
        shop({"a.zip": data}, "a.zip")


def test_the_files_in_a_zip_share_its_limits(shop, monkeypatch):
    data = zipped({f"{n}/items.csv.gz": gzip.compress(item("a" * 6000)) for n in range(2)})
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match=r"a\.zip unpacks to"):
        shop({"a.zip": data})


def encrypted(password):
    file = io.BytesIO()
    OOXMLFile(io.BytesIO(as_xlsx())).encrypt(password, file)
    return file.getvalue()


def test_an_encrypted_workbook(monkeypatch):
    data = encrypted("s\u00e9same")
    monkeypatch.delenv(PASSWORD, raising=False)
    with pytest.raises(InputError, match=f"protected by a password.*{PASSWORD}"):
        found(data)
    monkeypatch.setenv(PASSWORD, "hunter2")
    with pytest.raises(InputError, match=f"{PASSWORD} does not open") as refusal:
        found(data)
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv(PASSWORD, "s\u00e9same")
    assert rows_of(sheet_of(data)) == [[1, "Bolt"], [2, "Nut"]]
    assert rows_of(sheet_of(encrypted("VelvetSweatshop"))) == [[1, "Bolt"], [2, "Nut"]]


def with_entity(declarations):
    """A file of each XML format, which uses the entity z for the name Bolt."""

    def declared(xml):
        xml = xml.partition("?>")[2] or xml
        return f"<!DOCTYPE a [{declarations}]>{xml.replace('Bolt', '&z;')}"

    for part in ("xl/workbook.xml", "xl/styles.xml", "xl/sharedStrings.xml"):
        yield rewritten(as_xlsx(), declared, part)
    yield rewritten(as_ods(), declared, "content.xml")
    yield declared(as_spreadsheetml().decode()).encode()
    yield declared(as_html().decode()).encode()


def bombs():
    zeros = gzip.compress(bytes(10**7))
    yield zeros * 400
    yield zipped({"items.csv.gz": zeros * 400})
    padded = rewritten(as_xlsx(), lambda xml: xml + " " * 10**7)
    yield zipped({f"{number}.xlsx": padded for number in range(2)} | {"0.csv.gz": zeros * 400})
    understated = bytearray(zipped({"items.csv": bytes(10**7)}))
    struct.pack_into("<I", understated, understated.rindex(b"PK\1\2") + 24, 100)
    yield bytes(understated)
    yield as_spreadsheetml(more='<Row ss:Index="999999999"><Cell><Data>a</Data></Cell></Row>')
    yield as_html(more="<tr>" + "<td rowspan=65534 colspan=1000>a" * 5000)


CAPPED = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import crudsync
for path in sorted(pathlib.Path().iterdir()):
    try:
        print("read", crudsync.merge(path, "out.csv"))
    except crudsync.InputError as error:
        print("refused", error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
def test_entities_and_bombs_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    private, folder = tmp_path / "private.txt", tmp_path / "files"
    private.write_text("classified")
    folder.mkdir()
    names = "abcdefghijz"
    laughs = "".join(f'<!ENTITY {b} "{f"&{a};" * 10}">' for a, b in zip(names, names[1:]))  # noqa: RUF007
    files = [
        *with_entity(f'<!ENTITY a "ha">{laughs}'),
        *with_entity(f'<!ENTITY z SYSTEM "{private.as_uri()}">'),
        *bombs(),
    ]
    for number, data in enumerate(files):
        (folder / f"{number:02}").write_bytes(data)
    printed = subprocess.check_output([sys.executable, "-c", CAPPED], cwd=folder, text=True)
    assert [line.split()[0] for line in printed.splitlines()] == ["refused"] * len(files), printed
    assert "classified" not in printed
    assert "memory" not in printed


def test_each_file_of_a_zip_gets_its_own_sheet_option(shop):
    members = {"a.csv": item("a"), "b.csv": b"Action,label\nADD,metal\n"}
    assert shop({"a.zip": zipped(members)}, sheet=["a=items", "b=kinds"])[1] == ["a", "metal"]


def test_a_folder_of_other_zips_has_nothing_to_merge(tmp_path):
    (tmp_path / "photos.zip").write_bytes(zipped({"a.png": b"\x89PNG"}))
    with pytest.raises(crudsync.NoFilesError, match=r"photos\.zip"):
        crudsync.merge(tmp_path, tmp_path / "all.xlsx")


def test_an_output_does_not_replace_an_encrypted_workbook(tmp_path):
    (tmp_path / "items.csv").write_bytes(item("a"))
    (tmp_path / "all.xlsx").write_bytes(encrypted("sesame"))
    with pytest.raises(InputError, match="may hold edits"):
        crudsync.merge(tmp_path / "items.csv", tmp_path / "all.xlsx")
