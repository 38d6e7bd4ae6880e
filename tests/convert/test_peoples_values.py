"""Values as accountants, and Excel in other languages, write them."""

import pytest
import value_types as t

from crudsync.convert.invisible import trim
from crudsync.errors import InputError
from crudsync.model.results import Problem
from crudsync.model.values import Kind, ValueType
from crudsync.options import checked

MONEY = ValueType(Kind.DECIMAL, "decimal(9,2)", precision=9, scale=2)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, "-12.50") for cell in ("12.50-", "12,50 -", "$12.50-", "12,50- €", "(12.50)")],
        *[(cell, "0.00") for cell in ("$-", " $-   ", " -   € ", " -   ", "0.00-")],
        *[(cell, None) for cell in ("-", "12.-", "-12.50-", "(12.50-", "12.50-)", "1-2", "$--")],
    ],
)
def test_accountants_numbers(cell, value):
    result = t.read(cell, MONEY)
    assert result == value if value else isinstance(result, Problem)


@pytest.mark.parametrize(
    "words", ["WAHR FALSCH", "vrai Faux", "VERDADERO FALSO", "ИСТИНА ЛОЖЬ", "DOĞRU YANLIŞ"]
)
def test_excels_booleans(words):
    assert [t.read(word, t.BOOLEAN) for word in words.split()] == [True, False]


@pytest.mark.parametrize(
    ("pattern", "cell", "value"),
    [
        ("dd.mm.yy", "3.4.27", "2027-04-03"),
        ("dd.mm.yy", "03.04.49", "2049-04-03"),
        ("dd.mm.yy", "03.04.50", "1950-04-03"),
        ("dd.mm.yy", "03.04.2027", "2027-04-03"),
        ("dd.mm.yy", "2027-04-03", "2027-04-03"),
        ("mm/dd/yy", "04/03/27 00:00", "2027-04-03"),
        ("yy-mm-dd", "27-04-03", "2027-04-03"),
        ("dd-mmm-yy", "3-APR-27", "2027-04-03"),
        ("ddmmmyyyy", "3Apr2027", "2027-04-03"),
        ("yyyymmdd", 20270403.0, "2027-04-03"),
        ("ddmmyy", 30427, "2027-04-03"),
        ("ddmmyyyy", "20122027", "2027-12-20"),
        ("yyyymmdd", "2027111", None),
        ("yyyymmdd", 20270403.5, None),
        ("dd.mm.yy", "04.13.27", None),
        ("dd.mm.yy", "04.13.2027", None),
        ("dd.mm.yy", "03/04/27", None),
        ("dd-mmm-yy", "3-Avr-27", None),
    ],
)
def test_a_date_pattern(pattern, cell, value):
    result = t.read(cell, t.DATE, dates=pattern)
    assert result == value if value else isinstance(result, Problem)


@pytest.mark.parametrize(
    "pattern", ["dd.mm", "%d.%m.%y", "dd.mm.yyy", "d.m.yy hh:mm", "yyyy-dd-mm"]
)
def test_a_pattern_that_cannot_be_followed_is_refused(pattern):
    with pytest.raises(InputError, match="--dates"):
        checked({"dates": pattern})


def test_several_null_words():
    cells = ["-", "k.A.", -999.0, "NULL"]
    values = [t.read(cell, t.TEXT, null_word=("-", "k.A.", "-999")) for cell in cells]
    assert values == [None, None, None, "NULL"]


def test_trim_keeps_what_shapes_a_word():
    assert trim("\ufeff\u00a0 Jose\u0301\u200b x\u200e\t") == "Jos\u00e9 x"
    family = "\U0001f468\u200d\U0001f467"
    assert trim(family) == family
