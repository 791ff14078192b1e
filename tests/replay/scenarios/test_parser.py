from datetime import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.base.errors import LoadError, Source
from reactor.replay.scenarios.parser import parse_scenario
from reactor.replay.scenarios.reports import Report
from reactor.site.changes import Add, Remove, Write


def parse(text):
    return parse_scenario(Source("s", "model m.toml\n" + text))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("5", 5.0),
        ("-0.5", -0.5),
        ("+.5", 0.5),
        ("-1.5E-3", -0.0015),
        ("1e+16", 1e16),
        ("true", True),
        ("false", False),
        ("null", None),
        ("'null'", "null"),
        ("'5'", "5"),
        ("''", ""),
        ("'it''s # one, two'", "it's # one, two"),
        ("'a=b (c)'  # it's a comment", "a=b (c)"),
        ("`Küche ``1```", "Küche `1`"),
        (r'"two\nlines"', "two\nlines"),
        ("9:05", time(9, 5)),
        ("23:59:30", time(23, 59, 30)),
        ("away# comment", "away"),
        ("arm-away", "arm-away"),
        ("1st", "1st"),
        ("客厅", "客厅"),
    ],
)
def test_values(written, value):
    [change] = parse(f"0s n a={written}").moments[1].changes
    assert change == Write("n", {"a": value})
    assert type(change.values["a"]) is type(value)


def test_one_line_holds_writes_additions_and_removals():
    moment = parse("1h30min\tn a = 1 `b c`=x,add `p 9`:meter socket=s1, add q : meter , remove `n`").moments[
        1
    ]
    assert moment.offset_ms == 5_400_000
    assert moment.changes == [
        Write("n", {"a": 1, "b c": "x"}),
        Add("p 9", "meter", {"socket": "s1"}),
        Add("q", "meter"),
        Remove("n"),
    ]


@pytest.mark.parametrize("name", ["add", "remove", "restart", "down", "fail", "hang", "mend", "stub"])
def test_a_node_may_be_named_like_a_keyword(name):
    moment = parse(f"0s {name} a=1, {name} `b` = 2, remove {name}").moments[1]
    assert (moment.verb, moment.changes) == (
        "input",
        [Write(name, {"a": 1}), Write(name, {"b": 2}), Remove(name)],
    )


def test_a_rule_goes_on_over_indented_lines_until_an_output_or_a_time():
    scenario = parse(
        "rule a = room{name = '(' & (temp  # (\n"
        "   > 5,\n"
        "# a comment\n"
        "   5min)}\n"
        "   /lamp.on()\n"
        "   > a bulb.on()\n"
        "rule b = door\n"
        "  5s\n"
        " 10s\n"
    )
    assert [rule.span.text.split()[-1] for rule in scenario.rules] == ["/lamp.on()", "door"]
    assert [len(moment.expected) for moment in scenario.moments] == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("rulez x", "2:1", "did you mean `rule"),
        ("model other.toml", "2:1", "the first is line 1"),
        ("error", "2:1", "a part of the message"),
        ("start tomorrow", "2:7", "2026-03-29T01:00"),
        ("0s\nrule a = door", "3:1", "before the first timed line"),
        ("10s\n9s", "3:1", "line 2 is already at 10s"),
        ("10 n a=1", "2:1", "expected a duration"),
        ("-5s", "2:1", "expected a duration"),
        ("0s restrat", "2:4", "did you mean `restart`"),
        ("0s n a=1, restart", "2:11", "a timed line of its own"),
        ("0s n a=1,5", "2:10", "decimals take a point"),
        ("0s n a=1, b=2", "2:11", "no commas"),
        ("0s n a=1 m b=2", "2:10", "a comma before the next node"),
        ("0s n a= b=2", "2:9", "expected a value"),
        ("0s n a=", "2:8", "expected a value"),
        ("0s n.a=1", "2:5", "a space goes between"),
        ("0s living-room a=1", "2:10", "backticks"),
        ("0s n a='open", "2:8", "not closed"),
        ("0s n a=\u2018open\u2019", "2:8", "curly quote"),
        ("0s n a=25:00", "2:8", "from 00:00 to 23:59"),
        ("0s add n", "2:9", "add pm9:powermeter"),
        ("0s remove n a=1", "2:13", "end of the line"),
        ("0s fail n.on", "2:4", "header line `actuators`"),
        ("0s\n>> n.publish()", "3:1", "header line `actuators`"),
        ("> r", "2:4", "`+ NODE`"),
        ("> r n.on", "2:9", "brackets"),
        ("> r n.on(1", "2:11", "`)`"),
        ("actuators\n0s fail lamp", "3:13", "`fail lamp.on`"),
        ("actuators\nstub read 5", "3:11", "`stub read_power() = 5`"),
        ("> r = two words", "2:11", "goes in quotes"),
    ],
)
def test_a_mistake_has_a_place_and_a_cause(text, place, message):
    with pytest.raises(LoadError) as caught:
        parse(text)
    [mistake] = caught.value.mistakes
    assert str(mistake).startswith(f"s:{place}: ")
    assert message in mistake.message


def test_all_mistakes_come_out_together():
    with pytest.raises(LoadError) as caught:
        parse("0s n\n1s n a=1\n2x\n> r\n")
    assert [mistake.span.line for mistake in caught.value.mistakes] == [2, 4, 5]


def test_an_empty_file_is_no_scenario():
    with pytest.raises(LoadError, match="names its model"):
        parse_scenario(Source("s", ""))


NAMES = st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]), min_size=1, max_size=5)
VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=8),
    st.times().map(lambda clock: clock.replace(microsecond=0)),
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(NAMES, NAMES, st.dictionaries(NAMES, VALUES, min_size=1, max_size=3))
def test_whatever_is_written_reads_back(rule, node, fields):
    args = tuple(fields.values())
    reports = [
        Report("leave", rule, node),
        Report("value", rule, None, args=args[:1]),
        Report("value", rule, node, args=args[:1]),
        Report("action", rule, node, rule, args),
        Report("action", rule, node, "set", args, tuple(fields)),
        Report("effect", "", node, "publish", args),
    ]
    scenario = parse("actuators\n0s\n" + "\n".join(map(str, reports)))
    assert [expected.report for expected in scenario.moments[1].expected] == reports


PIECES = ["0s ", "\n", " ", "> ", ">> ", "rule ", "add ", "fail ", "start ", "n", "1", *"=,.:()'`\"#!+-\\{"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_is_read_or_refused_at_a_line_of_it(text):
    try:
        lines = [moment.line for moment in parse(text).moments]
    except LoadError as error:
        lines = [int(str(mistake).split(":")[1]) for mistake in error.mistakes]
    assert 1 <= min(lines) <= max(lines) <= text.count("\n") + 2
