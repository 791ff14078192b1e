"""The fields of a series in a query: their names and kinds, and what the operators make of them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TypeAlias

from reactor.series.intervals import SeriesError

MIXED = "mixed"
"""The kind of a field that holds now one kind, now another, as an interlace's may."""


@dataclass(frozen=True, slots=True)
class Field:
    """`streams` are the names that may stand before its own. In a window it has a `place`, from 0."""

    name: str
    kind: str
    streams: tuple[str, ...] = ()
    place: int | None = None
    aliases: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name if self.place is None else f"{self.name}[{self.place}]"


Schema: TypeAlias = tuple[Field, ...]


def labels(schema: Schema) -> list[str]:
    """With the stream's name in front where two fields are named alike."""
    times = Counter(field.label for field in schema)
    return [f"{f.streams[0]}.{f.label}" if times[f.label] > 1 and f.streams else f.label for f in schema]


def headings(schema: Schema) -> list[str]:
    """The labels, with `_2`, `_3`, ... after any that would be repeated."""
    names = labels(schema)
    taken, last = set(names), dict[str, int]()
    for place, name in enumerate(names):
        if name in last:
            while names[place] in taken:
                last[name] += 1
                names[place] = f"{name}_{last[name]}"
            taken.add(names[place])
        last.setdefault(name, 1)
    return names


def listed(schema: Schema) -> str:
    return f"({', '.join(labels(schema)[:6])}{', ...' * (len(schema) > 6)})"


def interlaced(left: Schema, right: Schema) -> Schema:
    """Each field answers to the names of both sides. Raises `SeriesError`."""
    mismatch = f"the schemas {listed(left)} and {listed(right)} do not match"
    if len(left) != len(right):
        raise SeriesError(
            f"{mismatch}: an interlace needs as many fields on each side; choose them with a SELECT in parentheses"
        )
    ours, theirs = ([field.label for field in side] for side in (left, right))
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise SeriesError(
            f"{mismatch}: their fields are in another order; reorder them with a SELECT in parentheses"
        )
    return tuple(
        replace(
            one,
            kind=one.kind if one.kind == other.kind else MIXED,
            streams=tuple(dict.fromkeys(one.streams + other.streams)),
            aliases=tuple(dict.fromkeys((*one.aliases, other.name, *other.aliases))),
        )
        for one, other in zip(left, right, strict=True)
    )


def windowed(schema: Schema, size: int, step: int) -> Schema:
    """Fields keep their names if each window starts with a whole tuple, and are all `field` otherwise."""
    if step % len(schema):
        kinds = {field.kind for field in schema}
        schema = (Field("field", kinds.pop() if len(kinds) == 1 else MIXED),)
        if size == 1:
            return schema
    seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
    fields = []
    for index in range(size):
        field = schema[index % len(schema)]
        fields.append(
            Field(field.name, field.kind, field.streams, seen[field.name, field.streams], field.aliases)
        )
        seen[field.name, field.streams] += 1
    return tuple(replace(f, place=None) if seen[f.name, f.streams] == 1 else f for f in fields)
