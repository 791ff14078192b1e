import enum
from datetime import time
from decimal import Decimal

import pytest

from reactor.base.errors import InputError
from reactor.base.limits import MAX_TEXT_CHARS
from reactor.site.values import coerce, format_duration, format_name, format_value, parse_duration


class Mode(enum.StrEnum):
    AWAY = "away"


@pytest.mark.parametrize(
    ("kind", "raw", "stored"),
    [
        ("number", 3, 3.0),
        ("number", Decimal("0.5"), 0.5),
        ("number", float("nan"), None),
        ("number", float("-inf"), None),
        ("number", 10**400, None),
        ("text", float("nan"), None),
        ("text", Mode.AWAY, "away"),
        ("bool", False, False),
        ("clock", "7:05", time(7, 5)),
        ("clock", time(7, 5, 1, 999), time(7, 5, 1)),
        ("event", None, ""),
    ],
)
def test_stored_value(kind, raw, stored):
    value = coerce(kind, raw)
    assert (value, type(value)) == (stored, type(stored))


@pytest.mark.parametrize(
    ("kind", "raw"),
    [
        ("number", True),
        ("number", "5"),
        ("bool", 1),
        ("bool", "off"),
        ("text", 5),
        ("text", "\ud800"),
        pytest.param("text", "x" * (MAX_TEXT_CHARS + 1), id="long"),
        ("clock", "24:00"),
        ("event", [1]),
    ],
)
def test_refused_value(kind, raw):
    with pytest.raises(InputError):
        coerce(kind, raw)


@pytest.mark.parametrize(
    ("text", "ms"), [("500ms", 500), ("1h30min", 5_400_000), ("2d1s", 172_801_000), ("0s", 0)]
)
def test_durations_both_ways(text, ms):
    assert (parse_duration(text), format_duration(ms)) == (ms, text)


@pytest.mark.parametrize("text", ["5m", "5", "-1s", "0.5ms", "36501d", ""])
def test_refused_duration(text):
    with pytest.raises(InputError):
        parse_duration(text)


def test_spelling():
    values = [2150.0, -0.0, 0.25, 1e16, "it's", None, True, time(9)]
    assert " ".join(map(format_value, values)) == "2150 0 0.25 1e+16 'it''s' null true 09:00"
    assert [format_name(name) for name in ("Küche", "a b", "a`b", "until")] == [
        "Küche",
        "`a b`",
        "`a``b`",
        "`until`",
    ]
