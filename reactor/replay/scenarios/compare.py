"""Sets what happened beside what a scenario lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from reactor.replay.scenarios.reports import Report
from reactor.replay.scenarios.script import Expected, Moment


@dataclass(frozen=True)
class Mismatch:
    """A listed report that did not happen, one that happened unlisted, or one in place of the other.

    An unlisted one belongs after `after_line`, where others of its subject fix its place.
    """

    expected: Expected | None
    actual: Report | None
    after_line: int = 0


@dataclass(frozen=True)
class Difference:
    """The mismatches under `moment` or, if `offset_ms` is later than it, at a time that has no line."""

    moment: Moment
    offset_ms: int
    mismatches: list[Mismatch]

    @property
    def needs_line(self) -> bool:
        return self.offset_ms != self.moment.offset_ms


def compare(moment: Moment, actual: Sequence[Report]) -> tuple[list[Mismatch], list[Report]]:
    """The mismatches under one line, and the problems that it does not list, which are only notes."""
    notes = [report for report in actual if report.kind == "problem"]
    mismatches: list[tuple[int, Mismatch]] = []
    listed: dict[object, list[Expected]] = defaultdict(list)
    for expected in moment.expected:
        if expected.report.kind != "problem":
            listed[expected.report.subject].append(expected)
        elif found := next(filter(expected.report.accepts, notes), None):
            notes.remove(found)
        else:
            mismatches.append((-1, Mismatch(expected, None)))
    places: dict[object, list[int]] = defaultdict(list)
    for place, report in enumerate(actual):
        if report.kind != "problem":
            places[report.subject].append(place)
    for subject in {**listed, **places}:
        lines, happened = listed[subject], [actual[place] for place in places[subject]]
        for index, other, following in _unmatched([line.report for line in lines], happened):
            after_line = moment.last_line
            if following < len(lines):
                after_line = lines[following].line - 1
            elif lines:
                after_line = lines[-1].line
            line = None if index is None else lines[index]
            mismatch = Mismatch(line, None if other is None else happened[other], after_line)
            mismatches.append((-1 if other is None else places[subject][other], mismatch))
    mismatches.sort(key=lambda pair: (pair[0], pair[1].expected.line if pair[1].expected else 0))
    return [mismatch for _, mismatch in mismatches], notes


def _unmatched(
    expected: Sequence[Report], actual: Sequence[Report]
) -> Iterator[tuple[int | None, int | None, int]]:
    """Indices of an expected and an actual report that differ, and of the expected one that follows them."""
    shorter = min(len(expected), len(actual))
    head = _count_accepted(zip(expected, actual, strict=False))
    tail = min(shorter - head, _count_accepted(zip(reversed(expected), reversed(actual), strict=False)))
    left, right = range(head, len(expected) - tail), range(head, len(actual) - tail)
    if not left and not right:
        return
    matcher = SequenceMatcher(None, [str(expected[i]) for i in left], [str(actual[i]) for i in right])
    for _, left_from, left_to, right_from, right_to in matcher.get_opcodes():
        for index, other in zip_longest(left[left_from:left_to], right[right_from:right_to]):
            if index is None or other is None or not expected[index].accepts(actual[other]):
                yield index, other, head + left_to


def _count_accepted(pairs: Iterable[tuple[Report, Report]]) -> int:
    count = 0
    for expected, actual in pairs:
        if not expected.accepts(actual):
            break
        count += 1
    return count
