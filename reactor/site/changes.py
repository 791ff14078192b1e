"""What an input is made of. In `values`, a key that names a parent type is a link."""

from collections.abc import Mapping
from typing import TypeAlias

from msgspec import Struct


class Write(Struct, frozen=True):
    node: str
    values: Mapping[str, object]


class Add(Struct, frozen=True):
    node: str
    type: str
    values: Mapping[str, object] = {}


class Remove(Struct, frozen=True):
    node: str


Change: TypeAlias = Write | Add | Remove
