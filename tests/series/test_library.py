import random
import weakref
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction as F
from itertools import count, islice
from math import ceil, floor
from string import ascii_lowercase

import pytest

from reactor.series import Series, SeriesError


def alfa():
    return Series(count(1), 2)


def beta(interval=1):
    return Series(ascii_lowercase, interval)


def take(series, n):
    return list(islice(series, n))


def spelled(series, n):
    return " ".join("".join(map(str, row)) for row in take(series, n))


@pytest.mark.parametrize(
    ("make", "expected", "interval"),
    [
        (lambda: alfa().sum(beta()), "1a 1b 2c 2d", 1),
        (lambda: beta().sum(alfa()), "a1 b1 c2 d2", 1),
        (lambda: alfa().sum(beta()).difference(2), "1a 2c 3e", 2),
        (lambda: alfa().difference(1), "1 2 3", 2),
        (lambda: alfa().interlace(beta()), "a b 1 c d 2", F(2, 3)),
        (lambda: beta().interlace(alfa()), "1 a b 2 c d", F(2, 3)),
        (lambda: beta(3).interlace(alfa()), "1 2 a 3 b 4 5 c 6 d", F(6, 5)),
        (lambda: alfa().interlace(beta()).deinterlace(1), "1 2 3 4", 2),
        (lambda: alfa().interlace(beta()).residue(2), "a b c d", 1),
        (lambda: alfa().sum(beta()).project(1, 0), "a1 b1 c2", 1),
        (lambda: alfa().select(lambda row: row[0] % 3 == 0, 6), "3 6 9", 6),
        (lambda: beta().agse(2, 2), "ab cd", 2),
        (lambda: beta().agse(2, 2).agse(1, 1), "a b c d", 1),
        (lambda: beta().agse(3, 1), "abc bcd", 1),
        (lambda: alfa().sum(beta()).agse(3, 5), "1a1 c2d", F(5, 2)),
        (lambda: alfa().offset(2), "3 4 5", 2),
        (lambda: alfa().offset(-2), "None None 1 2", 2),
    ],
)
def test_examples(make, expected, interval):
    series = make()
    assert (series.interval, type(series.interval)) == (interval, F)
    assert spelled(series, len(expected.split())) == expected


def pairs():
    rng = random.Random(4)
    return [[F(rng.randint(1, 30), rng.randint(1, 30)) for _ in "ab"] for _ in range(300)]


def numbered(letter, interval):
    return Series((f"{letter}{n}" for n in count()), interval)


def test_the_formulas_over_generated_fractions():
    for da, db in pairs():
        a, b, indices = Series(range(10**9), da), Series(range(0, -(10**9), -1), db), range(25)
        fast, z = min(da, db), db / (da + db)
        assert take(a.sum(b), 25) == [(floor(n * fast / da), -floor(n * fast / db)) for n in indices]
        assert take(a.interlace(b), 25) == [
            (-(n - floor(n * z)) if floor(n * z) == floor((n + 1) * z) else floor(n * z),) for n in indices
        ]
        assert take(a.difference(db), 4) == [(ceil(n * db / da) if db > da else n,) for n in range(4)]
        whole = Series(range(10**9), da * z)
        assert take(whole.deinterlace(db), 4) == [(n + ceil((n + 1) * da / db),) for n in range(4)]
        assert take(whole.residue(da), 4) == [(n + floor(n * db / da),) for n in range(4)]


def test_the_laws_over_generated_fractions():
    for da, db in pairs():
        a, b = (lambda da=da: numbered("a", da)), (lambda db=db: numbered("b", db))
        for recovered, original in [
            (a().sum(b()).difference(da).project(0), a()),
            (a().sum(b()).difference(db).project(1), b()),
            (a().interlace(b()).deinterlace(db), a()),
            (a().interlace(b()).residue(da), b()),
            (a().sum(b()).project(1, 0), b().sum(a())),
        ]:
            assert recovered.interval == original.interval
            assert take(recovered, 6) == take(original, 6)
        assert take(a().interlace(b()), 1) != take(b().interlace(a()), 1)
        k, i = (da / db).as_integer_ratio()
        for times in (1, -1):
            shifted = a().offset(i * times).interlace(b().offset(k * times))
            assert take(shifted, i + k + 9) == take(a().interlace(b()).offset((i + k) * times), i + k + 9)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (3, 3),
        (0.001, F(1, 1000)),
        (1e-7, F(1, 10**7)),
        (Decimal("0.1"), F(1, 10)),
        ("2/3", F(2, 3)),
        (" 2 / 3 s", F(2, 3)),
        ("1ms", F(1, 1000)),
        ("250 us", F(1, 4000)),
        ("1h30min", 5400),
    ],
)
def test_intervals_are_exact(given, expected):
    assert Series([], given).interval == expected


def test_the_papers_rates_pair_every_hundredth_tuple():
    joined = Series(count(), 0.001).sum(Series(count(), 0.1))
    assert all(slow == fast // 100 for fast, slow in islice(joined, 5000))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Series([1], 0), "greater than zero, and this one is 0s"),
        (lambda: Series([1], "-1ms"), "greater than zero, and this one is -1ms"),
        *[
            (lambda bad=bad: Series([1], bad), "expected an interval")
            for bad in ("1/0", "", "1e999999999", float("nan"), float("inf"), Decimal("NaN"), None, True)
        ],
        (lambda: alfa().difference(0), "greater than zero"),
        (lambda: alfa().select(bool, -1), "greater than zero"),
        (lambda: alfa().deinterlace(2), "2s is impossible for deinterlace"),
        (lambda: alfa().residue(1), "1s is impossible for residue"),
        (lambda: alfa().agse(0, 1), "1 or more"),
        (lambda: alfa().offset(1.5), "whole number"),
        (lambda: alfa().sum([1]), "expected a Series"),
        (lambda: beta().interlace(Series([(1, 2)], 1)), "left has 1 and the right has 2"),
        (lambda: take(alfa().interlace(alfa().sum(beta())), 1), "left has 1 and the right has 2"),
        (lambda: list(Series([(1, 2), 3], 1)), "has 2 fields, but its tuple 1 has 1"),
        (lambda: beta().project(1), "no field 1"),
        (lambda: Series([], 1, fields=["power"]).project("powr"), "did you mean `power`"),
        (lambda: Series(5, 1), "iterable"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(SeriesError, match=message):
        make()


def test_items_and_names():
    assert list(Series(["on", b"x", None], 1)) == [("on",), (b"x",), (None,)]
    reading = namedtuple("reading", "id value")
    joined = Series(iter([reading(7, 30)]), 1).sum(Series([[1, 2]], 1, fields=("a", "b")))
    assert list(joined.project("b", "value")) == [(2, 30)]


def test_a_series_ends_before_the_first_tuple_that_it_cannot_make():
    short = Series([1, 2], 2)
    assert spelled(short.sum(beta()), 99) == "1a 1b 2c 2d"
    assert spelled(short.interlace(beta()), 99) == "a b 1 c d 2 e f"
    assert spelled(Series("abcde", 1).agse(2, 2), 99) == "ab cd"
    assert list(short.offset(5)) == []
    assert list(short.sum(short).offset(-1)) == [(None, None), (1, 1), (2, 2)]
    assert list(Series([], 1).agse(2, 1).project(1).offset(-1)) == []


def test_nothing_is_read_before_it_is_needed():
    numbers = count()
    windows = Series(numbers, 1).agse(3, 1).sum(beta()).offset(-1).project(0)
    rows = iter(windows)
    assert next(numbers) == 0
    assert take(rows, 2) == [(None,), (1,)]
    assert next(numbers) == 4


def test_a_one_shot_iterator_can_be_used_twice_in_one_expression():
    series = alfa()
    assert spelled(series.sum(series.offset(1)), 3) == "12 23 34"
    numbers = count()
    assert spelled(Series(numbers, 1).sum(Series(numbers, 2)), 4) == "00 10 21 31"
    gamma = alfa().interlace(beta())
    assert take(zip(gamma.deinterlace(1), gamma.residue(2), strict=True), 2) == [
        ((1,), ("a",)),
        ((2,), ("b",)),
    ]


def test_a_second_pass_is_the_same_or_is_refused():
    letters = beta().agse(2, 1)
    assert take(letters, 2) == take(letters, 2)
    once = alfa()
    take(once, 2)
    with pytest.raises(SeriesError, match="read already"):
        take(once, 2)


def test_only_what_the_rates_require_is_kept():
    class Item:
        pass

    alive = weakref.WeakSet()

    def items():
        while True:
            alive.add(item := Item())
            yield item

    one, other = Series(items(), "1/3"), Series(items(), 7)
    series = one.sum(one.offset(2)).sum(other).agse(6, 3).interlace(one.agse(6, 50)).difference(5)
    assert max(len(alive) for _ in islice(series, 500)) < 80
