"""A list of names in a store that cannot list its keys.

The newest names are in the list's own key. When that is full they move to a numbered page, so an
append costs the same however long the list is. A page that has been emptied is used again.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import count

from attrs import evolve, frozen

from .protocol import Store
from .records import Record

_PAGE = 16


@frozen
class Page:
    _record_type = "list"
    _stored = "names pages?"

    names: tuple[str, ...] = ()
    pages: tuple[int, ...] = ()  # in the list's own key: the pages in use, oldest first

    def without(self, names: Collection[str]) -> Page:
        return evolve(self, names=tuple(name for name in self.names if name not in names))


class StoredList:
    """No name is ever lost. After a crash or a race, one that was discarded may come back."""

    def __init__(self, store: Store, key: str, deadline: float) -> None:
        self._store, self._deadline = store, deadline
        self._head = Record(store, key, Page(), deadline=deadline)

    def read(self) -> list[str]:
        head = self._head.read()
        older = [name for number in head.pages for name in self._page(number).read().names]
        return list(dict.fromkeys((*older, *head.names)))

    def append(self, name: str) -> None:
        def add(head: Page) -> Page:
            if name in head.names:
                return head
            if len(head.names) < _PAGE:
                return evolve(head, names=(*head.names, name))
            number = next(number for number in count() if number not in head.pages)
            # Add to the page and never replace it: a racing writer may have chosen it too.
            self._page(number).change(lambda p: Page(tuple(dict.fromkeys(p.names + head.names))))
            return Page((name,), (*head.pages, number))

        self._head.change(add)

    def discard(self, names: Collection[str]) -> None:
        def remove(head: Page) -> Page:
            pages = tuple(number for number in head.pages if self._page(number).update(thin_out))
            return evolve(head.without(names), pages=pages)

        def thin_out(page: Page) -> tuple[Page, bool]:
            page = page.without(names)
            return page, bool(page.names)

        if names:
            self._head.change(remove)

    def _page(self, number: int) -> Record[Page]:
        return Record(self._store, f"{self._head.key}/{number}", Page(), deadline=self._deadline)
