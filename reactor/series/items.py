"""A Python iterable as the tuples of a series."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakValueDictionary

from reactor.base.errors import brief
from reactor.series.intervals import SeriesError
from reactor.series.terms import Row

_END = object()


class _Shared:
    """Lets several readers take the same items from a one-shot iterator, if all join before one starts.

    The items form a chain of `[item, rest]` links. Only readers hold it, so what all have passed is freed.
    """

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self.start: list[Any] | None = []

    def __iter__(self) -> Iterator[Any]:
        return self._follow(self._joined())

    def first(self) -> Any:
        return self._filled(self._joined())[0]

    def _joined(self) -> list[Any]:
        if self.start is None:
            raise SeriesError(
                "this series comes from an iterator that has been read already; "
                "to read a series twice, make it from a list, a range or another iterable that starts afresh"
            )
        return self.start

    def _filled(self, link: list[Any]) -> list[Any]:
        if not link:
            link += next(self._iterator, _END), []
        return link

    def _follow(self, link: list[Any]) -> Iterator[Any]:
        self.start = None
        while True:
            item, link = self._filled(link)
            if item is _END:
                return
            yield item


_BY_ITERATOR: WeakValueDictionary[int, _Shared] = WeakValueDictionary()


def _shared(iterator: Iterator[Any]) -> _Shared:
    """Two series over one iterator would otherwise each get every other item."""
    shared = _BY_ITERATOR.get(id(iterator))
    if shared is None or shared.start is None:
        shared = _BY_ITERATOR[id(iterator)] = _Shared(iterator)
    return shared


class Items:
    def __init__(self, items: Iterable[Any], names: tuple[str, ...] | None) -> None:
        self._items = _shared(items) if isinstance(items, Iterator) else items
        self._opened: _Shared | None = None
        self._names = names
        self._width = None if names is None else len(names)
        self.is_at_hand = names is not None or isinstance(items, Sequence)
        """Whether `width` and `names` can be asked without taking an item from anywhere."""

    def width(self) -> int | None:
        if self._width is None:
            if isinstance(self._items, _Shared):
                first = self._items.first()
            else:
                self._opened = self._opened or _Shared(iter(self._items))
                first = self._opened.first()
            if first is not _END:
                self._row(0, first)
        return self._width

    def names(self) -> tuple[str | None, ...]:
        width = self.width() or 0
        return self._names or (None,) * width

    def rows(self) -> Iterator[Row]:
        # A shared iterator is joined now, before any reader starts.
        items = iter(self._items) if isinstance(self._items, _Shared) else self._afresh()
        return (self._row(n, item) for n, item in enumerate(items))

    def _afresh(self) -> Iterator[Any]:
        """A pass that was begun for `width` is carried on, or an iterable over a queue would lose an item."""
        items, self._opened = self._opened or self._items, None
        yield from items

    def _row(self, n: int, item: Any) -> Row:
        row = tuple(item) if isinstance(item, tuple | list) else (item,)
        if len(row) != self._width:
            if not row:
                raise SeriesError(f"tuple {n} has no fields")
            if self._width is not None:
                raise SeriesError(
                    f"the schemas do not match: the series has {self._width} field{'s' * (self._width > 1)}, "
                    f"but its tuple {n} has {len(row)}: {brief(row)}"
                )
            self._width, self._names = len(row), getattr(item, "_fields", None)
        return row
