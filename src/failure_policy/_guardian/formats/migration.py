"""Bring a store to today's format.

1. What the key `board` held is moved inside a new header. An older release then refuses the store.
2. `from_1` and `from_2` write what those formats lacked.
3. The header drops what it held.

Any worker that finds step 3 undone repeats step 2, so a migration is safe to kill and to race.
Every other record is upgraded when it is read, and changes format when it is next written.
"""

from __future__ import annotations

from attrs import evolve

from ..stored.board import Header
from ..stored.writer import SubjectWriter
from . import from_1, from_2
from .headers import read_header


def open_current(writer: SubjectWriter, *, create: bool = False) -> None:
    """Read the header, after any migration. A store that has none gets one only with `create`."""

    def claim(header: Header) -> Header:
        if header.is_current or not (header.earlier or create):
            return header
        if not header.earlier:
            return Header(is_current=True)
        old = read_header(header.earlier)
        shared = {**(from_1.shared_blockers(old.board) if old.board else {}), **old.shared}
        return Header(shared, is_current=True, earlier=header.earlier)

    if not (earlier := writer.board.header.change(claim).earlier):
        return
    if board := read_header(earlier).board:
        from_1.copy_board(writer, board)
    from_2.list_unfinished(writer)
    writer.board.header.change(lambda header: evolve(header, earlier=None))
