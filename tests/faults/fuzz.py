"""Feeds the parsers mutated input. Any outcome but a result or a clear refusal is a fault.

    python tests/faults/fuzz.py xlsx ods --seconds 600 [--samples FOLDER]

Each input that causes a fault is saved in the --out folder. It needs Linux.
"""

import argparse
import base64
import gzip
import multiprocessing
import random
import re
import resource
import signal
import sys
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "support"))
sys.path.insert(1, str(Path(__file__).resolve().parents[2]))

import reading_files as files
import value_types

from crudsync.errors import InputError
from crudsync.model.sheets import Origin
from crudsync.model.values import Kind
from crudsync.workbooks import hidden_sheet

MEMORY, CPU_SECONDS = 3 * 2**30, 10
"""What one small input may take."""
EXTREMES = [b"0", b"-1", b"1048576", b"99999999", b"4294967295", b"1e999", b"nan", b"9" * 5000]
MARKS = [bytes([byte]) for byte in b"\0\xff\x1a\"',;\t\r\n\\=<>&/:.-+eE(["]
MARKS += [b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4), "\u0663\u00b2\u2212\u00a0".encode()]
VALUES = [
    *("2027-01-04", "03/04/2027 1:02:03.456 PM", "4 Jan 2027", "2027-01-04T10:00:00.5+01:30"),
    *("23:59:60Z", "P1Y2DT3H4M5.6S", "-838:59:59", "1 day 02:00", "20270104", "infinity", "TRUE"),
    *("1,234.50", "1.234,5", "-1.2E+03", "(3.25)", "12.50-", "$ 1 000", "52%", "0x1F", "1'000"),
]
TEXTS = [
    b'sep=;\r\nAction;id;name\r\nADD;="007";"a;\r\n""b""\\\\";\r\nADD;2;c;\r\n\x1a',
    b" Action | id \n--------+----\n ADD    |  1 \n(1 row)\n",
    b'Title\n\nAction,id||name\nADD,"1\nADD,2"\n',
]
SPREADSHEETML_ROW = (
    '<Row ss:Index="5" ss:Span="1" ss:Hidden="1"><Cell ss:MergeAcross="1" ss:MergeDown="1">'
    '<Data ss:Type="DateTime">2027-01-04T10:00:00</Data></Cell><Cell ss:Index="3"'
    ' ss:StyleID="zeros" ss:Formula="=SUM(R[-3]C:R2C3)">'
    '<Data ss:Type="Number">3</Data></Cell></Row>'
)
HTML_ROW = (
    '<tr style="display:none"><td rowspan="2" colspan="2">a<br><p>b&nbsp;</p></td></tr>'
    "<tr><td><table><tr><td>c</td></tr></table></td></tr>"
)


def mutated(data, chance):
    """The bytes with a few random changes. In a zip, they are usually inside one of its parts."""
    if data.startswith(b"PK") and chance.random() < 0.95:
        with suppress(zipfile.BadZipFile, IndexError):
            parts = files.parts_of(data)
            wanted = [name for name in parts if not re.search("theme|docProps|Types", name)]
            name = chance.choice(wanted + [name for name in wanted if "sheet" in name] * 3)
            return files.zipped({**parts, name: mutated(parts[name], chance)})
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 4, 30])
        tokens = list(
            re.finditer(chance.choice([rb"\d+", rb"<[^<>]*>", rb' [\w:]+="[^"]*"']), data)
        )
        if tokens and chance.random() < 0.6:
            start, end = chance.choice(tokens).span()
        other = chance.choice(tokens)[0] if tokens else b""
        repeated = data[start:end][:100] * chance.choice([2, 2, 2, 3000])
        choices = [b"", other, repeated, chance.randbytes(end - start)]
        new = chance.choice([*choices, chance.choice(EXTREMES), chance.choice(MARKS)])
        data = data[:start] + new + data[end:]
    return data


def read_file(data, chance, **options):
    book = files.book_of(data, **options)
    for tab in book.tabs:
        book.named_areas(tab)
    sheets, _ = files.found(data, columns_of=chance.choice([None, files.TABLES.get]), **options)
    assert all(len(cells) == len(sheet.rows) for sheet in sheets for cells in sheet.cells)


def read_text(data, chance):
    options = {"quote": chance.choice([None, None, "none", "backslash"])}
    read_file(data, chance, separator=chance.choice([None, None, "||", " "]), **options)


def read_hidden_sheet(document, chance):
    text = base64.b64encode(zlib.compress(document))
    if chance.random() < 0.1:
        text = mutated(text, chance)
    version = chance.choice([1, 2, 2, 2, 2.5, "2", None])
    hidden_sheet.unpack([["title"], [version], [":" + text.decode("latin-1")]], "a.xlsx")


def read_value(data, chance):
    text, origin = data.decode(errors="replace"), chance.choice(list(Origin))
    options = {
        "dates": chance.choice([None, "dmy", "dd.mm.yy", "yyyymmdd"]),
        "round": chance.random() < 0.5,
    }
    cells = [text]
    with suppress(ValueError):
        cells.append(float(text))
    for target in chance.sample(list(value_types.EVERY_TYPE.values()), 8):
        value_types.read(chance.choice(cells), target, origin, **options)


def busy_xlsx(book, sheet):
    sheet.add_table("A1:C4", {"total_row": True, "columns": [{"header": "Action"}]})
    sheet.write("B3", 12, book.add_format({"num_format": "000-00"}))
    sheet.write("C3", -1, book.add_format({"num_format": "yyyy-mm-dd"}))
    sheet.write_formula("B5", "SUM(B2:B4)")
    sheet.write_array_formula("B6:C7", "{=B2:C3}")
    sheet.merge_range("A8:B9", "ADD")
    sheet.set_row(1, options={"hidden": True})
    book.define_name("Top", "=items!$A$1:$C$3")


def hidden_document():
    baseline = hidden_sheet.Baseline(
        "a" * 32, 1, ["id"], ["id", "b"], [Kind.ANY] * 2, [[1], [b"a"]]
    )
    _, _, chunk = hidden_sheet.pack([hidden_sheet.Tab("items", "items", baseline=baseline)])
    return zlib.decompress(base64.b64decode(chunk[1:]))


TARGETS = {
    "xlsx": (read_file, [files.as_xlsx(then=busy_xlsx)]),
    "xlsb": (read_file, [files.as_xlsb(more=files.xlsb_row(3, [-1, 7], hidden=True, style=1))]),
    "xls": (read_file, [files.as_xls()]),
    "ods": (read_file, [files.as_ods()]),
    "csv": (read_text, TEXTS),
    "xml": (read_file, [files.as_spreadsheetml(more=SPREADSHEETML_ROW)]),
    "html": (read_file, [files.as_html(more=HTML_ROW)]),
    "zip": (read_file, [files.zipped({"a/items.csv": TEXTS[0], "b.ods": files.as_ods()})]),
    "gz": (read_file, [gzip.compress(text, mtime=0) for text in TEXTS]),
    "hidden": (read_hidden_sheet, [hidden_document()]),
    "values": (read_value, [value.encode() for value in VALUES]),
}
"""For each parser, how to call it, and inputs to start from."""


def case(number, seeds):
    chance = random.Random(number)
    return mutated(chance.choice(seeds), chance), chance


def work(read, seeds, number, deadline):
    """Tries one input after another. A fault ends the process, with `number` left at its input."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    while time.monotonic() < deadline:
        data, chance = case(number.value, seeds)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            read(data, chance)
        except InputError as error:
            if re.search("the memory there is|recursion", error.message):
                raise
        signal.setitimer(signal.ITIMER_PROF, 0)
        number.value += 1


def fuzz(name, options):
    read, seeds = TARGETS[name]
    samples = options.samples.rglob(f"*.{name}") if options.samples else ()
    small = [path.read_bytes() for path in sorted(samples) if 0 < path.stat().st_size < 15_000]
    seeds = seeds * (1 + len(small) // 2) + small
    processes = multiprocessing.get_context("fork")
    number = processes.Value("q", options.seed)
    deadline, faults = time.monotonic() + options.seconds, 0
    while time.monotonic() < deadline:
        worker = processes.Process(target=work, args=(read, seeds, number, deadline))
        worker.start()
        worker.join()
        if worker.exitcode:
            path = options.out / f"fault-{number.value}.{name}"
            path.write_bytes(case(number.value, seeds)[0])
            print(f"FAULT: {path} (exit code {worker.exitcode})", flush=True)
            faults += 1
            number.value += 1
    count = number.value - options.seed
    print(f"{name}: {count:,} inputs in {options.seconds} s, {faults} faults", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", choices=TARGETS, help="default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--samples", type=Path, help="a folder of more files to start from")
    parser.add_argument("--out", type=Path, default=Path())
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    return int(any([fuzz(name, options) for name in options.targets or TARGETS]))  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
