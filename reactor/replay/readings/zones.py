"""Wall times, which name no zone, as instants. A wall time is counted in milliseconds as if it were UTC.

When the clocks go back, an hour of wall times happens twice, and only the order of rows tells which is
meant. The rows of that hour form a *visit*; a file that lists one series after another makes a visit for
each. The first pass over a file takes note of where in each visit time jumps, and the next pass uses that.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime, timedelta, tzinfo
from operator import gt, lt, sub

from reactor.base.errors import InputError
from reactor.replay.readings.conventions import Memo
from reactor.replay.readings.dates import DAY_MS
from reactor.replay.readings.findings import FileError, Findings

_EPOCH = datetime(1970, 1, 1)
_MS = timedelta(milliseconds=1)
_JITTER_MS = 60_000
"""Rows that are out of order by no more than this are no sign that the clocks went back."""


def wall_time(wall_ms: int) -> datetime:
    return _EPOCH + wall_ms * _MS


def offsets_ms(zone: tzinfo, wall_ms: int) -> tuple[int, int]:
    """Before and after a change of the clocks: falling in a repeated hour, rising in a skipped one."""
    first = wall_time(wall_ms).replace(tzinfo=zone)
    before, after = (moment.utcoffset() or timedelta() for moment in (first, first.replace(fold=1)))
    return before // _MS, after // _MS


def skipped(zone: tzinfo, wall_ms: int) -> str:
    return f"there is no {wall_time(wall_ms):%Y-%m-%d %H:%M} in {zone}, since the clocks went forward"


class _Jumps:
    """The two largest jumps in one direction, and the line after the largest."""

    def __init__(self) -> None:
        self.count = self.largest_ms = self.second_ms = self.line = 0

    def add(self, size_ms: int, line: int) -> None:
        self.count += 1
        if size_ms > self.largest_ms:
            self.second_ms, self.largest_ms, self.line = self.largest_ms, size_ms, line
        else:
            self.second_ms = max(self.second_ms, size_ms)


class _Visit:
    def __init__(self, line: int, wall_ms: int) -> None:
        self.line, self.wall_ms, self.row = line, wall_ms, 0
        self.back, self.forward = _Jumps(), _Jumps()
        self.rows_of: dict[Hashable, int] = {}
        self.first_repeat = 0

    def goes_on(self, row: int, wall_ms: int, series: Hashable) -> bool:
        if series in self.rows_of:
            return True
        starts_over = len(self.rows_of) == 1 and self.back.largest_ms > _JITTER_MS and wall_ms < self.wall_ms
        return row == self.row + 1 and not starts_over

    def add(self, row: int, line: int, wall_ms: int, series: Hashable) -> None:
        if wall_ms != self.wall_ms:
            (self.back if wall_ms < self.wall_ms else self.forward).add(abs(wall_ms - self.wall_ms), line)
        if series in self.rows_of and not self.first_repeat:
            self.first_repeat = line
        self.rows_of[series] = self.rows_of.get(series, 0) + 1
        self.row, self.wall_ms = row, wall_ms

    def turn(self, newest_first: bool) -> int | None:
        """The line at which the rows pass from one occurrence of the hour to the other, if they show it."""
        jumps = self.forward if newest_first else self.back
        if jumps.largest_ms > _JITTER_MS:
            if jumps.second_ms > max(_JITTER_MS, jumps.largest_ms // 4):
                raise FileError(
                    f"{wall_time(self.wall_ms):%Y-%m-%d %H:%M} is ambiguous: that hour happened twice, "
                    "and its rows are too far out of order to tell which is meant; give "
                    "--repeated-hour first or second, or --timezone if the file ignores summer time",
                    self.line,
                )
            return jumps.line
        is_hourly = not self.back.count and not self.forward.count and max(self.rows_of.values()) == 2
        return self.first_repeat if is_hourly else None


class WallClock:
    """For one file. `series` is whatever tells a row's series from the others in it."""

    def __init__(self, zone: tzinfo, repeated_hour: str | None) -> None:
        self.zone, self._given = zone, repeated_hour
        self._steady: Memo[int, int | None] = Memo(self._steady_offset_ms)
        self._visits: dict[int, list[_Visit]] = {}
        self._turns: dict[int, list[tuple[int, int | None]]] | None = None
        self._newest_first = False
        self._rows = self._rises = 0
        self._last_ms: int | None = None

    def start_over(self) -> None:
        """For when the wall times themselves were misread."""
        self._visits, self._turns, self._rises, self._last_ms = {}, None, 0, None

    def instants(
        self,
        walls: Sequence[int],
        lines: Sequence[int],
        series: Callable[[int], Hashable],
        refuse: Callable[[int, InputError], int],
    ) -> list[int]:
        """`series` and `refuse` take an index into `walls`; the latter gives what stands in for a bad row."""
        earlier = [walls[0] if self._last_ms is None else self._last_ms, *walls]
        self._rises += sum(map(lt, earlier, walls)) - sum(map(gt, earlier, walls))
        self._last_ms = walls[-1]
        first_row, self._rows = self._rows, self._rows + len(walls)
        steady = self._steady
        offsets = [steady[wall_ms // DAY_MS] for wall_ms in walls]
        if None not in offsets:
            return list(map(sub, walls, offsets))
        instants = []
        for index, (wall_ms, offset_ms) in enumerate(zip(walls, offsets, strict=True)):
            if offset_ms is None:
                offset_ms, after_ms = offsets_ms(self.zone, wall_ms)
                if offset_ms < after_ms:
                    hint = "; if the file ignores summer time, give its zone, as in --timezone +01:00 or UTC"
                    instants.append(refuse(index, InputError(skipped(self.zone, wall_ms) + hint)))
                    continue
                if offset_ms > after_ms and self._is_second(
                    first_row + index, lines[index], wall_ms, series(index)
                ):
                    offset_ms = after_ms
            instants.append(wall_ms - offset_ms)
        return instants

    def settle(self, findings: Findings) -> bool:
        """Whether the file must be read again. Raises `FileError` if the order of its rows is no help."""
        if self._turns is None and self._visits:
            self._newest_first = self._rises < 0
            self._turns = {
                night: [(visit.line, visit.turn(self._newest_first)) for visit in group]
                for night, group in self._visits.items()
            }
            if any(turn for night in self._turns.values() for _, turn in night):
                return True
        for night in (self._turns or {}).values():
            for line, turn in night:
                if turn is None:
                    message = (
                        "this hour happened twice, as the clocks went back, and the order of rows does not "
                        "show which is meant; took the first (--repeated-hour second takes the other)"
                    )
                    findings.notes.add(line, message)
        return False

    def _steady_offset_ms(self, day: int) -> int | None:
        offsets = {*offsets_ms(self.zone, day * DAY_MS), *offsets_ms(self.zone, (day + 1) * DAY_MS - 1)}
        return offsets.pop() if len(offsets) == 1 else None

    def _is_second(self, row: int, line: int, wall_ms: int, series: Hashable) -> bool:
        if self._given:
            return self._given == "second"
        night = (wall_ms + DAY_MS // 2) // DAY_MS
        if self._turns is not None:
            turns = self._turns.get(night) or [(0, None)]
            turn = turns[bisect_right(turns, line, key=lambda visit: visit[0]) - 1][1]
            return turn is not None and (line >= turn) != self._newest_first
        visits = self._visits.setdefault(night, [])
        if visits and visits[-1].row == row - 1:  # Within this hour, a fall says nothing of the file's order.
            self._rises -= (wall_ms > visits[-1].wall_ms) - (wall_ms < visits[-1].wall_ms)
        if not visits or not visits[-1].goes_on(row, wall_ms, series):
            visits.append(_Visit(line, wall_ms))
        visits[-1].add(row, line, wall_ms, series)
        return False
