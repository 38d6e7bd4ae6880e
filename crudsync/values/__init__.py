"""Cell + column type -> value or Problem. Knows neither files nor SQL."""

from crudsync.values.columns import convert, literal
from crudsync.values.conventions import Conventions, clash, conventions_of
from crudsync.values.inference import infer
from crudsync.values.numbers import single
from crudsync.values.stored import mean_the_same, normal_form

__all__ = [
    "Conventions",
    "clash",
    "conventions_of",
    "convert",
    "infer",
    "literal",
    "mean_the_same",
    "normal_form",
    "single",
]
