"""Builds the sample workbooks: python samples/build.py [DIR]. The .xls file needs xlwt."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import xlwt
from openpyxl import Workbook
from openpyxl.styles import Border, Font, Side

type Rows = Sequence[Sequence[object]]

PRODUCTS = ["Action", "id", "name", "category_id", "price", "stock"]
SALES = ["Country", "Date", "Product", "Units", "Revenue"]
ORDERS = ["Order No", "Sold On", "Product Id", "Quantity"]
DATE_FORMAT = "yyyy-mm-dd"

WORKBOOKS: Mapping[str, Mapping[str, Rows]] = {
    # The new product's category is on a later tab: foreign keys decide the order.
    "changes.xlsx": {
        "products": [
            PRODUCTS,
            ["ADD", 7, "Hex bolt", 1, 0.40],
            ["ADD", 8, "Work gloves", 4, 6.25],
            ["EDIT", 3, None, None, 2.15],
            ["EDIT", 4, "Claw hammer", None, None, 40],
            ["EDIT", 6, None, None, 11.50],
            ["DELETE", 5],
        ],
        "categories": [["Action", "id", "name"], ["ADD", 4, "Safety"]],
    },
    "mistakes.xlsx": {
        "products": [
            PRODUCTS,
            ["EDIT", 1, None, None, 0.09],
            ["EDIT", 2, None, None, "ask Sam"],
            ["EDIT", 3, None, None, 2.155],
            ["EDIT", 42, None, None, 9.99],
            ["ADD", 9, "Spirit level", 17, 12.00, 15],
            ["DELETE", 6],
        ],
    },
    # A complete list: it has no Action column, and the hand drill is no longer in it.
    "prices.xlsx": {
        "products": [
            ["id", "name", "category_id", "price"],
            [1, "Wood screw", 1, 0.08],
            [2, "Wall plug", 1, 0.06],
            [3, "Wing nut", 1, 2.00],
            [4, "Claw hammer", 2, 14.90],
            [6, "White primer", 3, 11.50],
            [10, "Tape measure", 2, 7.80],
        ],
    },
    "mytable.xlsx": {
        "MyTable": [
            ["Action", "ItemId", "Value"],
            ["ADD", 4, "four"],
            ["EDIT", 2, "TWO"],
            ["DELETE", 3],
        ],
    },
    "sales/americas/Canada.xlsx": {
        "Sheet1": [
            SALES,
            ["Canada", date(2026, 12, 1), "Wood screw", 1200, 96.00],
            ["Canada", date(2026, 12, 2), "White primer", 7, 80.50],
        ],
    },
    "sales/americas/Mexico.xls": {
        "Sheet1": [
            SALES,
            ["Mexico", date(2026, 12, 1), "Wing nut", 85, 170.00],
            ["Mexico", date(2026, 12, 3), "Wall plug", 2450, 122.50],
        ],
    },
    "sales/europe/France.xlsx": {
        "Sheet1": [
            SALES,
            ["France", date(2026, 12, 2), "Hand drill", 2, 64.00],
            ["France", date(2026, 12, 4), "Wood screw", 640, 51.20],
        ],
    },
    # Its columns come in another order.
    "sales/europe/Germany.xlsx": {
        "Sheet1": [
            ["Date", "Country", "Product", "Revenue", "Units"],
            [date(2026, 12, 1), "Germany", "White primer", 34.50, 3],
            [date(2026, 12, 5), "Germany", "Wing nut", 24.00, 12],
        ],
    },
    "drop/Acme-03012027.xlsx": {"Sheet1": [ORDERS, ["A-1001", date(2027, 1, 3), 1, 500]]},
    "drop/Acme-04012027.xlsx": {
        "Sheet1": [
            ORDERS,
            ["A-1002", date(2027, 1, 4), 2, 250],
            ["A-1003", date(2027, 1, 4), 3, 40],
        ],
    },
    "drop/Globex-04012027.xlsx": {"Sheet1": [ORDERS, ["G-77", date(2027, 1, 4), 4, 6]]},
    "drop/Acme-05012027.xlsx": {"Sheet1": [ORDERS, ["A-1004", date(2027, 1, 5), 1, 120]]},
    # No product has the id 44, so the job rejects this one.
    "drop/Globex-05012027.xlsx": {"Sheet1": [ORDERS, ["G-78", date(2027, 1, 5), 44, 2]]},
}


def write_xlsx(path: Path, sheets: Mapping[str, Rows]) -> None:
    """Writes a tab for each sheet, with a bold, frozen header."""
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in rows:
            sheet.append(row)
        for header in sheet[1]:
            header.font = Font("Calibri", size=11, bold=True)
            header.border = Border(bottom=Side("thin"))
            sheet.column_dimensions[header.column_letter].width = 15
    book.save(path)


def write_xls(path: Path, sheets: Mapping[str, Rows]) -> None:
    """Writes the sheets in the format of Excel 97 to 2003."""
    book = xlwt.Workbook()
    day, general = xlwt.easyxf(num_format_str=DATE_FORMAT), xlwt.easyxf()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell, day if isinstance(cell, date) else general)
    book.save(str(path))


def build(folder: Path) -> None:
    """Writes every sample workbook under `folder`."""
    for name, sheets in WORKBOOKS.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (write_xls if path.suffix == ".xls" else write_xlsx)(path, sheets)


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
