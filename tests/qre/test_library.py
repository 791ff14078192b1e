"""The library as a Python program meets it."""

import gc
import math
import random
import statistics
import tracemalloc
from collections import deque, namedtuple
from enum import Enum
from fractions import Fraction
from itertools import count, cycle, islice

import pytest

from reactor.qre import (
    NO_MATCH,
    IllFormedError,
    NoMatchError,
    PatternError,
    SecondParseError,
    TooLargeError,
    apply,
    atom,
    combine,
    either,
    eps,
    item,
    iterate,
    known,
    map_collect,
    split,
    type_of,
    window,
)
from tests.bench import patterns as bench
from tests.oracle.patterns import AGGREGATES, aggregated

Reading = namedtuple("Reading", "key value")


def second(_, value):
    return value


def test_a_gap_is_interpolated_once_its_end_is_known():
    present, missing = atom(known(item)), atom(~known(item))
    before = split(iterate(atom(), "count"), present, second)
    filled = split(
        before,
        iterate(missing, "count"),
        present,
        lambda low, gap, high: [low + (high - low) * step / (gap + 1) for step in range(1, gap + 2)],
    )
    assert list(filled.run([1, 2, None, None, 8])) == [[2], [4, 6, 8]]


def test_a_run_is_lazy_and_starts_afresh_only_if_allowed():
    pairs = iterate(split(atom(item == "a"), atom(item == "b"), second), "count")
    assert list(islice(pairs.run(cycle("ab")), 3)) == [0, 1, 2]
    assert list(pairs.run("abaabab")) == [0, 1, 1, 2]
    assert list(pairs.run("abaabab", restart=False)) == [0, 1]
    with pytest.raises(NoMatchError):
        pairs.evaluate("aba")


@pytest.mark.parametrize("name", AGGREGATES)
def test_aggregates_over_values_of_all_sizes(name):
    rng = random.Random(name)
    values = [
        None if rng.random() < 0.2 else rng.uniform(-1, 1) * 10.0 ** rng.randint(-60, 60) for _ in range(90)
    ]
    for pattern, first, size in ((iterate(atom(), name), 0, 99), (window(atom(), 7, name), 7, 7)):
        expected = [aggregated(name, values[:end][-size:]) for end in range(first, len(values) + 1)]
        assert list(pattern.run(values)) == (pytest.approx(expected) if name == "stddev" else expected)


def test_sums_at_the_edges():
    total = iterate(atom(), "sum")
    assert list(total.run([1e308, 1e308, -1e308])) == [0, 1e308, None, 1e308]
    assert total.evaluate([1.0, math.inf, 2.0]) == math.inf
    assert total.evaluate([10**30, 1]) == 10**30 + 1
    assert total.evaluate([Fraction(1, 3)] * 3) == 1
    assert iterate(atom(), "stddev").evaluate([0.1] * 7) == 0


def test_a_window_takes_any_function():
    assert list(window(atom(), 3, statistics.mode).run("abbcc")) == ["b", "b", "c"]


def test_composition_passes_on_known_values_and_those_of_the_empty_stream():
    counts = iterate(atom(), "count") >> iterate(atom(), (), lambda seen, n: (*seen, n))
    assert list(counts.run("xy")) == [(), (0,), (0, 1), (0, 1, 2)]
    assert (iterate(atom(), "max") >> iterate(atom(), "count")).evaluate([None, 3, 4]) == 2


def test_a_key_that_comes_late_has_had_the_earlier_synchronising_items():
    sync = item.key == "sync"
    days = iterate(split(iterate(atom(~sync, item.value), "sum"), atom(sync), lambda total, _: total), "avg")
    stream = [Reading("a", 4), Reading("sync", 0), Reading("b", 6), Reading("a", 2), Reading("sync", 0)]
    assert list(map_collect(item.key, days, sync=sync).run(stream)) == [{"a": 4}, {"a": 3, "b": 3}]


def test_keys_nest_and_leave_out_what_does_not_match():
    by_parity = map_collect(lambda each: each.value % 2, window(atom(True, item.value), 2, "sum"))
    stream = [Reading("a", 1), Reading("b", 2), Reading("a", 3), Reading("a", 2)]
    assert map_collect(item.key, by_parity).evaluate(stream) == {"a": {1: 4}, "b": {}}


def test_a_second_parse_is_raised_and_the_run_goes_on():
    pattern = iterate(atom(lambda n: n > 5, "high") | atom(item < 7, "low"), "last")
    assert "could not prove that this `else` is unambiguous" in str(*pattern.check())
    run = pattern.start()
    assert run.feed(9) == "high"
    with pytest.raises(SecondParseError):
        run.feed(6)
    assert run.value is NO_MATCH
    assert run.feed(1) == "low"
    with pytest.raises(SecondParseError):
        list(pattern.run([9] * 2000 + [6]))


def test_a_fault_is_found_beside_opaque_conditions():
    with pytest.raises(IllFormedError, match=r"\[3\]"):
        either(atom(str.isdigit), atom(item == 3), atom(item >= 3)).run([])


class Mode(Enum):
    ON, OFF = 1, 2


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        (item > 1, item < 2, True),
        (item > 1.0, item < math.nextafter(1, 2), False),
        (item > 10**400, item < 10**400 + 1, True),
        (item > "a", item < "a\0", False),
        (item > "a", item < "b", True),
        (item != "a", item != "b", True),
        (item == Mode.ON, item != Mode.ON, False),
        (item.on, ~item.on, False),
        (item["n"] > 0, ~known(item["n"]), False),
        (type_of(item) == int, type_of(item) == str, False),  # noqa: E721
        ((item.a > 0) | (item.b > 0), (item.a <= 0) & (item.b <= 0), False),
    ],
)
def test_comparisons_with_constants_are_exact(one, other, overlap):
    if overlap:
        with pytest.raises(IllFormedError):
            (atom(one) | atom(other)).check()
    else:
        assert (atom(one) | atom(other)).check() == []


def test_items_of_several_classes():
    readings = atom((type_of(item) == Reading) & (item.value > 0), item.value)
    total = iterate(readings | atom(type_of(item) == Mode, 0), "sum")
    assert total.evaluate([Reading("a", 2), Mode.ON] * 600) == 1200


def test_patterns_that_are_too_large_are_refused():
    late = split(iterate(atom(), "count"), atom(item > 0), *[atom()] * 30, max)
    assert late.evaluate([1] * 31) == 1
    with pytest.raises(TooLargeError, match="steps"):
        combine(late, late, max).check()
    with pytest.raises(TooLargeError, match="window"):
        window(atom(), 10**9, "sum")
    for grow in (lambda part: split(part, part, max), lambda part: apply(part, abs)):
        pattern = atom()
        with pytest.raises(TooLargeError):
            for _ in range(100):
                pattern = grow(pattern)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: iterate(atom(), "average"), PatternError, "no aggregate `average`"),
        (lambda: iterate(atom(), sum), TypeError, "a start and a function"),
        (lambda: split(atom(), eps(1)), TypeError, "then a function"),
        (lambda: iterate(atom() >> atom(), "sum"), TypeError, "outermost"),
        (lambda: atom(0 < item < 5), TypeError, "parentheses"),
        (lambda: window(atom(), 0, "sum"), PatternError, "from 1"),
    ],
)
def test_slips_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_memory_does_not_grow_while_boundaries_stay_open():
    burst = split(atom(item == 4), iterate(atom((item != 4) & (item < 9)), "stddev"), second)
    since = split(iterate(atom((item != 4) & (item < 9)), "sum"), iterate(burst, "max"), second)
    pattern = split(iterate(atom(), "sum"), atom(item == 9), since, lambda *values: values)
    pattern = combine(pattern, pattern, second) >> window(atom(True, item[0]), 20, "max")
    results, sizes = pattern.run(n * 7 % 10 + (n % 10 == 1) / 10 for n in count()), []
    tracemalloc.start()
    try:
        for items in (1_000, 10_000):
            deque(islice(results, items), 0)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 4_000


def test_the_benchmark_compares_equal_work():
    items = bench.days(3_000)
    ways = (bench.by_pattern, bench.by_pattern_fed, bench.by_reactivex, bench.by_reactivex_scan)
    assert [way(items) for way in ways] == [bench.by_hand(items)] * 4


def test_what_a_machine_keeps_is_bounded_by_size_however_large_its_moves(monkeypatch):
    monkeypatch.setattr("reactor.qre.machine.KEPT_BYTES", 500_000)
    run = split(iterate(atom(), "count"), atom(item > 0), *[atom()] * 16, lambda *_: 1).start()
    rng = random.Random(1)
    kept = []
    for _ in range(600):
        run.feed(rng.getrandbits(1))
        kept.append(len(run._machine._states))
    assert 20 < max(kept[100:]) < 100  # Each, with its move, holds over 5 kB.
