"""Find a secret in a table: after its label in a row, or below it in a column."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .secret_names import is_secret_under, label_in, looks_random
from .secret_shapes import Span

_LINE = r"(?m)^[^\w\r\n]*\w[^\r\n]*"  # the rules between rows have no letter or digit
_DRAWN_BAR = "[│┃║]|\xe2(?:\x94[\x82\x83]|\x95\x91)"  # also as bytes, once they are unescaped
# Each takes one cell. Cells stand between bars, in aligned columns, or between commas.
_BETWEEN_BARS = r"(?!\Z)([^|]*)\|?"
_ALIGNED = r"((?:\S| (?!\s))+)"
_BETWEEN_COMMAS = r"(?!\Z)([^,;]*)[,;]?"
_NO_CSV = r"""\S(?:\t|  )|[,;] |[{\[]|":"""


class _Cell(NamedTuple):
    text: str
    span: Span
    has_bars: bool


def secrets_in_tables(text: str) -> Iterator[Span]:
    """A table is a run of lines with the same number of cells."""
    text = re.sub(_DRAWN_BAR, lambda bar: "|".center(len(bar[0])), text)
    for width, table in groupby(map(_cells, re.finditer(_LINE, text)), key=len):
        if width > 1:
            rows = list(table)
            for row in rows:
                yield from _after_labels([cell for cell in row if cell.text])
            for place, column in enumerate(zip(*rows, strict=True)):
                yield from _below_label(column, is_first=place == 0)


def _after_labels(row: list[_Cell]) -> Iterator[Span]:
    """In a row of more than two cells, a plain word may be the next column's heading."""
    label, is_next = None, False
    for cell in row:
        may_be_a_word = cell.has_bars and len(row) == 2
        is_candidate = is_next or looks_random(cell.text)
        if label and is_candidate and is_secret_under(label, cell.text, may_be_a_word):
            yield cell.span
        found = label_in(cell.text)
        label, is_next = found or label, bool(found)


def _below_label(column: tuple[_Cell, ...], *, is_first: bool) -> Iterator[Span]:
    """The first column often lists names, of which only some are a secret's."""
    label = None
    for cell in column:
        is_candidate = looks_random(cell.text) if is_first else cell.text
        if label and is_candidate and is_secret_under(label, cell.text, cell.has_bars):
            yield cell.span
        label = label or label_in(cell.text)


def _cells(line: re.Match[str]) -> list[_Cell]:
    has_bars = "|" in line[0]
    pattern = _ALIGNED if re.search(_NO_CSV, line[0]) else _BETWEEN_COMMAS
    start = line.end() - len(line[0].lstrip(" \t|"))
    end = line.start() + len(line[0].rstrip())
    cells = []
    for cell in re.compile(_BETWEEN_BARS if has_bars else pattern).finditer(
        line.string, start, end
    ):
        text = cell[1].strip(" \t`*\"'")
        at = cell.start() + cell[1].find(text)
        cells.append(_Cell(text, (at, at + len(text)), has_bars))
    return cells
