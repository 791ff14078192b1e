"""Finds scenario files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SUFFIX = ".scenario"


def find_scenarios(paths: Iterable[Path]) -> list[Path]:
    """The files among `paths`, and the scenarios at any depth of its folders, each once.

    What cannot be read is listed too, so that it fails instead of being passed over.
    """
    seen: set[str] = set()
    found: list[Path] = []
    for path in paths:
        pending = [path]
        while pending:
            path = pending.pop()
            real = os.path.realpath(path)
            if real in seen:
                continue
            seen.add(real)
            try:
                pending += sorted(_inside(path), reverse=True)
            except (OSError, ValueError):
                found.append(path)
    return found


def _inside(folder: Path) -> Iterator[Path]:
    """Hidden folders and virtual environments hold other people's scenarios, such as Reactor's samples."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.name.lower().endswith(SUFFIX) or (
                entry.is_dir() and not os.path.lexists(Path(entry.path, "pyvenv.cfg"))
            ):
                yield folder / entry.name
