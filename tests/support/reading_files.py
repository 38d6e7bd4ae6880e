"""Builds small files of every format, and reads them as `apply` does."""

import csv
import io
import struct
import zipfile
from xml.sax.saxutils import escape

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
import xlwt

from crudsync.model.sheets import Source
from crudsync.options import checked
from crudsync.sources.formats import open_book
from crudsync.sources.layout import find_sheets

TABLES = {"items": ["id", "name"], "kinds": ["id", "label"], "audit": ["id", "operation"]}
ROWS = [["Action", "id", "name"], ["ADD", 1, "Bolt"], ["DELETE", 2, "Nut"]]


def book_of(data, file="items.dat", **options):
    """Open these bytes as a file of this name."""
    return open_book(Source(file, file, lambda: data), data, checked(options))


def found(data, file="items.dat", columns_of=TABLES.get, **options):
    """The sheets and the notes that `apply` would get from these bytes, or this text."""
    data = data.encode() if isinstance(data, str) else data
    return find_sheets(book_of(data, file, **options), checked(options), columns_of)


def sheet_of(data, **options):
    """The one change sheet in a file."""
    (sheet,), _ = found(data, **options)
    return sheet


def rows_of(sheet):
    """A sheet's cells by row, without the action column."""
    return [list(row) for row in zip(*sheet.cells)]


def zipped(parts):
    """A zip file of these parts, by name."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def parts_of(data):
    """The parts of a zip file, by name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(data, change, part="xl/worksheets/sheet1.xml"):
    """A zip file with `change` applied to the text of one part."""
    parts = parts_of(data)
    changed = change(parts[part].decode()).encode()
    assert changed != parts[part]
    return zipped({**parts, part: changed})


def as_csv(rows=ROWS, **dialect):
    """The rows as a CSV file."""
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue().encode()


def as_xlsx(rows=ROWS, then=None, others=None, **settings):
    """The rows as an xlsx sheet called items. `then(workbook, sheet)` can add to it."""
    file = io.BytesIO()
    plain = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, plain | settings) as workbook:
        for name, content in {"items": rows, **(others or {})}.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(content):
                sheet.write_row(number, 0, row)
        if then:
            then(workbook, workbook.worksheets()[0])
    return file.getvalue()


def as_xls(rows=ROWS, then=None):
    """The rows as an xls sheet called items. `then(workbook, sheet)` can add to it."""
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("items", cell_overwrite_ok=True)
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    if then:
        then(workbook, sheet)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def ods_row(cells, attributes=""):
    """The XML of an ods row. A cell given as bytes is its own XML."""

    def xml(cell):
        if isinstance(cell, bytes):
            return cell.decode()
        if isinstance(cell, str):
            return f'<t:table-cell o:value-type="string"><x:p>{escape(cell)}</x:p></t:table-cell>'
        return f'<t:table-cell o:value-type="float" o:value="{cell}"/>'

    return f"<t:table-row {attributes}>{''.join(map(xml, cells))}</t:table-row>"


def as_ods(rows=ROWS, more="", styles="", tables=""):
    """The rows as an ods sheet called items. The other arguments are XML to add."""
    names = {"o": "office", "t": "table", "x": "text", "s": "style", "n": "datastyle"}
    spaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in names.items()
    )
    content = (
        f"<o:document-content {spaces}><o:automatic-styles>{styles}</o:automatic-styles>"
        f'<o:body><o:spreadsheet><t:table t:name="items">{"".join(map(ods_row, rows))}{more}'
        f"</t:table>{tables}</o:spreadsheet></o:body></o:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "content.xml": content})


def spreadsheetml_row(cells, attributes=""):
    """The XML of a SpreadsheetML row."""
    kinds = ["String" if isinstance(cell, str) else "Number" for cell in cells]
    xml = map(
        '<Cell><Data ss:Type="{}">{}</Data></Cell>'.format, kinds, map(escape, map(str, cells))
    )
    return f"<Row {attributes}>{''.join(xml)}</Row>"


def as_spreadsheetml(rows=ROWS, more="", after=""):
    """The rows as a SpreadsheetML sheet called items, with the styles zeros and hours."""
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}"><Styles>'
        '<Style ss:ID="zeros"><NumberFormat ss:Format="00000"/></Style>'
        '<Style ss:ID="hours"><NumberFormat ss:Format="[h]:mm"/></Style></Styles>'
        '<Names><NamedRange ss:Name="Top" ss:RefersTo="=items!R1C1:R2C3"/></Names>'
        '<Worksheet ss:Name="items"><Table><Column ss:Index="2" ss:Span="1"/>'
        f"{''.join(map(spreadsheetml_row, rows))}{more}</Table></Worksheet>{after}</Workbook>"
    ).encode()


def as_html(rows=ROWS, more=""):
    """The rows as the table of a web page."""
    lines = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<html><body><table>{table}{more}</table></body></html>".encode()


def record(kind, content=b""):
    """An xlsb record: its type, its size and its content."""

    def number(value):
        if value < 128:
            return bytes([value])
        return bytes([value & 127 | 128]) + number(value >> 7)

    return number(kind) + number(len(content)) + content


def wide(text):
    """A string as xlsb stores it."""
    encoded = text.encode("utf-16-le")
    return struct.pack("<I", len(encoded) // 2) + encoded


def xlsb_row(number, cells, hidden=False, style=0, first=0):
    """The records of an xlsb row, whose cells start at column `first`."""
    data = record(0, struct.pack("<IIHHBI", number, 0, 300, 0x1000 * hidden, 0, 0))
    for column, cell in enumerate(cells, first):
        place = struct.pack("<II", column, style)
        if isinstance(cell, str):
            data += record(6, place + wide(cell))
        else:
            data += record(5, place + struct.pack("<d", cell))
    return data


def as_xlsb(rows=ROWS, more=b"", after=b""):
    """The rows as an xlsb sheet called items. Style 1 is the format 00000, and style 2 a date."""
    cells = b"".join(xlsb_row(number, row) for number, row in enumerate(rows)) + more
    styles = record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + wide("00000"))
    styles += record(616) + record(617, struct.pack("<I", 3))
    styles += b"".join(record(47, struct.pack("<HH12x", 0, code)) for code in (0, 164, 14))
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r1" Type="%s" Target="%s"/></Relationships>'
    return zipped(
        {
            "_rels/.rels": link % (f"{office}/officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": link % (f"{office}/worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": record(131)
            + record(143)
            + record(156, struct.pack("<II", 0, 1) + wide("r1") + wide("items"))
            + record(144)
            + record(132),
            "xl/styles.bin": styles + record(618),
            "xl/worksheets/sheet1.bin": record(129)
            + record(148, struct.pack("<4I", 0, 2, 0, 2))
            + record(145)
            + cells
            + record(146)
            + after
            + record(130),
        }
    )


def parquet_of(columns, **settings):
    """A Parquet file of these columns, by name."""
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **settings)
    return file.getvalue()


def as_parquet(rows=ROWS):
    """The rows as a Parquet file. The first gives the names."""
    return parquet_of({name: cells for name, *cells in zip(*rows)})


def avro_of(types, rows):
    """An Avro file with fields of these types, by name."""
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    file = io.BytesIO()
    records = [dict(zip(types, row)) for row in rows]
    schema = {"type": "record", "name": "row", "fields": fields}
    fastavro.writer(file, schema, records, sync_marker=b"0123456789abcdef")
    return file.getvalue()


def as_avro(rows=ROWS):
    """The rows as an Avro file. The first gives the names."""
    return avro_of(dict.fromkeys(rows[0], ["string", "long", "double"]), rows[1:])  # noqa: RUF024


WRITERS = [as_csv, as_xlsx, as_xls, as_xlsb, as_ods, as_spreadsheetml, as_html, as_parquet, as_avro]
"""One for each format. The tests that every reader must pass run over these."""
