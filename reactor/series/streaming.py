"""Runs a plan over iterators. It reads no tuple before it is needed, and keeps none that cannot be again."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count

from reactor.series.operators import Agse, Ended, Operator, Reader, Select, Source
from reactor.series.terms import Row


def stream(plan: Operator, rows_of: Callable[[Source], Iterator[Row]]) -> Iterator[Row]:
    """Ends before the first tuple that needs one which its input does not have.

    `rows_of` is called at once, for each place where the plan reads a source.
    """
    if isinstance(plan, Source):
        return rows_of(plan)
    inputs = [stream(each, rows_of) for each in plan.inputs]
    return filter(plan.passes, inputs[0]) if isinstance(plan, Select) else _tuples(plan, inputs)


def _tuples(plan: Operator, inputs: list[Iterator[Row]]) -> Iterator[Row]:
    kept = plan.size // plan.fields_in + 2 if isinstance(plan, Agse) else 1
    readers = [_reader(rows, kept) for rows in inputs]
    tuple_at = plan.tuple_at
    try:
        for n in count():
            yield tuple_at(n, *readers)
    except Ended:
        return


def _reader(rows: Iterator[Row], kept: int) -> Reader:
    latest: deque[Row] = deque(maxlen=kept)
    taken = 0

    def read(index: int) -> Row:
        nonlocal taken
        while taken <= index:
            row = next(rows, None)
            if row is None:
                raise Ended
            latest.append(row)
            taken += 1
        return latest[index - taken]

    return read
