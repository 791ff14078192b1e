"""Finds the table in a file from its first lines: the separator, the header, and where the rows start."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from reactor.base.errors import InputError, brief
from reactor.replay.readings.cells import is_measurement
from reactor.replay.readings.dates import parse_clock_ms
from reactor.replay.readings.findings import FileError, Findings, Tally
from reactor.replay.readings.headers import is_time, role_of, word
from reactor.replay.readings.names import IGNORED, Names, without_unit
from reactor.replay.readings.rows import Row, Splitter, is_comment, split_rows
from reactor.replay.readings.times import format_of, is_bare_date, is_stamp

MAX_TITLE_LINES = 100
HEAD_LINES = MAX_TITLE_LINES + 50

SEPARATORS = "\t;|,"
_CELLS_SEARCHED = 12
_UNIT = re.compile(
    r"|-+|[(\[].*[)\]]|[kmµμ]?(?:w|wh|v|va|var|a|ah|hz|s|g|m|l|pa|bar|j)|°? ?[cfk]|deg ?[cf]?|%(?: ?rh)?"
    r"|hpa|lu?x|pp[mb]|dbm?a?|min|h|sec|utc|local|units?|bool|text|[a-zµμ]+[23²³]?/[a-z]+[23²³]?|m[23²³]"
    r"|(?:yy|mm|dd|hh|ss|[-/.: t])+",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"\s*[-+]?[0-9][0-9.,]*\s*")


@dataclass(frozen=True)
class Table:
    """`above` are the rows before `start` other than the header, and `time` is the column of times."""

    separator: str
    header: tuple[str, ...]
    header_line: int
    start: int
    time: int
    above: Sequence[Row]

    def splitter(self) -> Splitter:
        ragged = "entityid" in map(word, self.header)
        return Splitter(self.separator, self.header, self.header_line, self.start, ragged)

    def report_above(self, findings: Findings) -> None:
        """A damaged first row must not pass for a title."""
        for line, cells in self.above:
            if cells[0].lower().startswith("sep="):
                continue
            cell = cells[self.time].strip() if self.time < len(cells) else ""
            has_number = any(map(_NUMERIC.fullmatch, cells)) and len(cells) == len(self.header)
            if self.header_line == self.start:
                is_row = cell[:1].isdigit() or (has_number and not cell.endswith(":"))
            else:
                is_row = _is_reading(cells, self.time, len(self.header))
            if is_row and not is_comment(cells):
                findings.bad.add(
                    line, f"expected a row like those below, not {brief(self.separator.join(cells))}"
                )
            else:
                findings.notes.add(line, "passed over a line above the first row")


def _is_reading(cells: Sequence[str], time: int, width: int) -> bool:
    """As opposed to a title, which may start with a date too."""
    stamp = _cell(cells, time)
    others = [cell for n, cell in enumerate(cells) if n != time and cell.strip()]
    if not others or not is_stamp(stamp):
        return False
    return any(map(is_measurement, others)) or (len(cells) >= width and not is_bare_date(stamp))


def find_table(
    first: int, lines: Sequence[str], names: Names, columns: tuple[str, ...] | None, is_series: bool
) -> Table:
    """`is_series` says that the file's name tells what its values are. Raises `FileError`."""
    separator, rows = _separate(first, lines)
    headed = _named_header(separator, rows, names) or _unnamed_header(separator, rows, names)
    if headed and (columns is None or _speaks_for_itself(headed.header, names)):
        return headed
    if columns is not None:
        try:
            return _given_header(separator, rows, columns, headed)
        except FileError:
            if not is_series or 2 * sum(len(_trimmed(cells)) == 2 for _, cells in rows) <= len(rows):
                raise
    return headed or _series(separator, rows)


def _separate(first: int, lines: Sequence[str]) -> tuple[str, list[Row]]:
    """The separator is the one that cuts whole times out of the most lines."""

    def rows_by(separator: str) -> list[Row]:
        rows, _ = split_rows(first, lines, separator, Tally())
        return [(line, cells) for line, cells in rows if "".join(cells).strip()]

    def score(rows: list[Row]) -> tuple[int, int]:
        split = [cells for _, cells in rows if len(cells) > 1]
        ends = (cells[:_CELLS_SEARCHED] + cells[_CELLS_SEARCHED:][-2:] for cells in split)
        return sum(any(map(is_stamp, cells)) for cells in ends), len(split)

    text = "".join(lines)
    candidates = {separator: rows_by(separator) for separator in SEPARATORS if separator in text}
    scores = {separator: score(rows) for separator, rows in candidates.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or not scores[best][0]:
        spaced = rows_by(" ")
        if best is None or score(spaced)[0] > scores[best][1]:
            return " ", spaced
    return best, candidates[best]


def _trimmed(cells: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _named_header(separator: str, rows: list[Row], names: Names) -> Table | None:
    """The row that names a time column with the most times under it. A title may say `Date:` too."""
    best: tuple[int, int, int] | None = None
    for index, (_, cells) in enumerate(rows[: MAX_TITLE_LINES + 1]):
        if len(_trimmed(cells)) < 2 or any(map(is_stamp, cells[:_CELLS_SEARCHED])):
            continue
        for column in [n for n, cell in enumerate(cells) if is_time(names.alias(cell))][:3]:
            times = sum(bool(format_of(_cell(below, column))) for _, below in rows[index + 1 :])
            if (times or not _NUMERIC.fullmatch(cells[-1])) and (best is None or (times, index) > best[:2]):
                best = (times, index, column)
    if best is None:
        return None
    times, index, column = best
    below = [cells for _, cells in rows[index + 1 :]]
    header = [cell.strip() for cell in rows[index][1]]
    if _is_numbered(below, column + 1, len(_trimmed(header)) + 1):
        header, column = ["", *header], column + 1  # R leaves the row numbers out of the header.
    elif not times and any(is_stamp(cells[0]) for cells in below) and len(_trimmed(header)) != len(below[-1]):
        return None
    elif not times and separator == " " and not any(map(names.is_key, header)):
        return None  # A sentence that has the word "time" in it.
    return _headed(separator, rows, index, header, column)


def _unnamed_header(separator: str, rows: list[Row], names: Names) -> Table | None:
    """A header that names something of the site, though it calls its times nothing that we know."""
    column = _time_column(rows)
    index = next((n for n, (_, cells) in enumerate(rows) if _is_reading(cells, column, 2)), 0) - 1
    if index < 0 or len(rows[index][1]) != len(rows[index + 1][1]):
        return None
    header = [cell.strip() for cell in rows[index][1]]
    others = header[:column] + header[column + 1 :]
    if header[column][:1].isdigit() or not any(_is_known(cell, names) for cell in others[:_CELLS_SEARCHED]):
        return None
    header[column] = f"time [{re.sub(r'[][()]', ' ', header[column])}]"  # It may still name a zone.
    return _headed(separator, rows, index, header, column)


def _headed(separator: str, rows: list[Row], index: int, header: list[str], time: int) -> Table:
    line, cells = rows[index]
    start = line + 1 + "".join(cells).count("\n")
    above = rows[:index]
    if index + 1 < len(rows) and is_units(rows[index + 1][1]):
        above.append(rows[index + 1])
        start = rows[index + 1][0] + 1
    return Table(separator, tuple(_trimmed(header)), line, start, time, above)


def is_units(cells: Sequence[str]) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in cells)


def _is_known(cell: str, names: Names) -> bool:
    name = without_unit(names.alias(cell))
    try:
        return bool(role_of(name, names) or names.is_key(name) or names.series(name))
    except InputError:
        return True


def _speaks_for_itself(header: Sequence[str], names: Names) -> bool:
    """Whether a header says where its values go. `--columns` is for the other files of the same command."""
    roles = [role_of(names.alias(cell), names) for cell in header]
    if "node" in roles:
        return True
    others = [cell for cell, role in zip(header, roles, strict=True) if cell and role != "time"]
    return bool(others) and all("." in cell and _is_known(cell, names) for cell in others)


def _time_column(rows: list[Row]) -> int:
    stamps = Counter(
        n for _, cells in rows for n, cell in enumerate(cells[:_CELLS_SEARCHED]) if is_stamp(cell)
    )
    column = max(sorted(stamps), key=stamps.__getitem__, default=0)
    counts = sum(len(cells) > 1 and format_of(cells[0]) is not None for _, cells in rows)
    return column if 2 * stamps[column] >= counts else 0  # A title's date, above times that count from 0.


def _is_numbered(rows: Sequence[Sequence[str]], time: int, width: int) -> bool:
    """Whether most rows have `width` cells, of which the first counts the rows and another is a time."""
    numbered = [
        cells
        for cells in rows
        if len(_trimmed(cells)) <= width <= len(cells)
        and re.fullmatch(r"[0-9]{1,7}", cells[0].strip())
        and is_stamp(cells[time])
    ]
    return 2 * len(numbered) > len(rows) and len({cells[0] for cells in numbered}) == len(numbered)


def _body(rows: list[Row], time: int) -> list[Row]:
    """From the first row that has a time in that column."""
    for index, (_, cells) in enumerate(rows[: MAX_TITLE_LINES + 1]):
        if len(cells) > 1 and format_of(_cell(cells, time)) and not cells[0].rstrip().endswith(":"):
            return rows[index:]
    return []


def _width(body: list[Row]) -> int:
    """Without the empty columns that a separator at the end of each line makes."""
    usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    return max(2, *(len(_trimmed(cells)) for _, cells in body if len(cells) == usual))


def _headless(separator: str, rows: list[Row], header: Sequence[str], time: int) -> Table:
    body = _body(rows, time)
    start = body[0][0]
    return Table(separator, tuple(header), start, start, time, rows[: len(rows) - len(body)])


def _given_header(separator: str, rows: list[Row], columns: tuple[str, ...], headed: Table | None) -> Table:
    time = next((n for n, name in enumerate(columns) if is_time(name)), None)
    if time is None:
        raise FileError("--columns must name the time column, as in --columns time,pm1.power")
    body = _body(rows, time + 1)
    if _is_numbered([cells for _, cells in body], time + 1, len(columns) + 1):
        columns, time = (IGNORED, *columns), time + 1
    body = _body(rows, time)
    if headed and len(headed.header) == len(columns) and (not body or headed.time == time):
        return Table(separator, columns, headed.header_line, headed.start, time, headed.above)
    if not body:
        raise FileError(f"--columns has the time in column {time + 1}, but no row has one there", _line(rows))
    width = _width(body)
    if width > len(columns) or all(len(cells) < len(columns) for _, cells in body):
        hint = "; write - for each one to leave out" if width > len(columns) else ""
        raise FileError(
            f"the table has {width} columns, but --columns names {len(columns)}{hint}", body[0][0]
        )
    return _headless(separator, rows, columns, time)


def _series(separator: str, rows: list[Row]) -> Table:
    time = _time_column(rows)
    body = _body(rows, time)
    if not body:
        raise FileError(
            "found no table of readings: expected a header with a time column (`time`, `date`, `timestamp`), "
            "rows of a time and a value, or JSON Lines",
            _line(rows),
        )
    header = ["value"] * _width(body)
    header[min(time, len(header) - 1)] = "time"
    cells = body[0][1]
    if time == 1 and len(header) > 2 and _is_numbered([cells for _, cells in body], time, len(header)):
        header[0] = IGNORED
    if (
        header.count("value") > 1
        and is_bare_date(cells[time])
        and parse_clock_ms(_cell(cells, time + 1)) is not None
    ):
        header[time : time + 2] = "date", "time"
    if header.count("value") > 1:
        example = ",".join(header).replace("value", "NODE.ATTRIBUTE", 1).replace("value", IGNORED)
        raise FileError(
            f"the table has {len(header)} columns and no header with a time column; name them, as in "
            f"--columns {example if len(header) < 20 else 'time,NODE.ATTRIBUTE,-,...'}",
            body[0][0],
        )
    return _headless(separator, rows, header, time)


def _line(rows: list[Row]) -> int:
    return rows[0][0] if rows else 1
