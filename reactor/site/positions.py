"""Finds where a key stands in a TOML file, which the TOML parser does not say."""

import re
import tomllib
from typing import TypeAlias

from reactor.base.errors import Source, Span

KeyPath: TypeAlias = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''\#.*|"""(?:\\.|[^\\])*?"{3,5}|\'\'\'[\s\S]*?\'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[\w:+-]+|\S|\n'''
)


def locate(source: Source, wanted: set[KeyPath]) -> dict[KeyPath, Span]:
    """The span of each wanted key or list item, or else of the nearest key above it.

    The text must be valid TOML.
    """
    needed = {path[:length] for path in wanted for length in range(1, len(path) + 1)}
    found: dict[KeyPath, Span] = {(): Span(source, 0, 0)}
    table: KeyPath = ()
    path: KeyPath = ()
    brackets: list[tuple[str, KeyPath]] = []
    in_key, in_header = True, False
    for match in _TOKEN.finditer(source.text):
        token = match.group()
        if token[0] == "#" or token == "." or (token == "\n" and brackets):
            continue
        if token == "\n":
            table = path if in_header else table
            path, in_key, in_header = table, True, False
        elif token in "[]" and in_key and not brackets:
            path, in_header = (() if token == "[" else path), True
        elif token == "=":
            in_key = False
        elif token in "[{":
            brackets.append((token, path))
            path, in_key = (path, True) if token == "{" else ((*path, 0), False)
        elif token in "]}":
            path, in_key = brackets.pop()[1], False
        elif token == ",":
            bracket, outer = brackets[-1]
            path, in_key = (outer, True) if bracket == "{" else ((*outer, int(path[-1]) + 1), False)
        else:
            if in_key:
                path = (*path, tomllib.loads(f"k={token}")["k"] if token[0] in "\"'" else token)
            if path in needed:
                found.setdefault(path, Span(source, *match.span()))
    return {
        path: next(found[path[:length]] for length in range(len(path), -1, -1) if path[:length] in found)
        for path in wanted
    }
