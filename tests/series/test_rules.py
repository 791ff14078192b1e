import random
from pathlib import Path
from statistics import fmean

import pytest

from reactor.base.errors import LoadError, Source
from reactor.cli.main import main
from reactor.engine.engine import Engine
from reactor.language.rules import rule_text, split_rules
from reactor.site.changes import Remove
from reactor.site.model import parse_model
from tests.house import House, model_of, shown

MODEL = """
contexts = { place = ["room/motor"] }
[types.room.attributes]
temp = { type = "number", period = "10s" }
lit = { type = "bool", period = "1s" }
[types.motor.attributes]
current = { type = "number", period = "1s", default = 99 }
wave = { type = "number", period = "1ms" }
mean = "number"
[nodes]
room = { shed = {}, loft = {} }
motor = { saw = { room = "shed" }, fan = { room = "loft" } }
"""
SMOOTH = "series smooth = SELECT avg(current) FROM current @ (2, 1)\n"
START_MS = 1_767_225_600_000


def model(text=MODEL):
    return parse_model(Source("site.toml", text))


def rules(text):
    return split_rules(Source("site.rules", text))


def loaded(text, now_ms=START_MS):
    engine = Engine(model(), now_ms)
    engine.load(now_ms, rules(text))
    return engine


SCENARIOS = {
    "a slot's last reading is its sample, and a default or null is none": """
        series now = SELECT current FROM current
        rule r = motor.now()
        0.2s saw current=1
        0.9s saw current=2
        1s   saw current=2
             > r saw = 2
        2s   saw current=5
        2.5s saw current=null
        3s
             > r saw = null
        1d
    """,
    "the paper's form delivers each tuple of a slow slot in turn": """
        series SELECT current STREAM high FROM current + shed.temp FILTER BY temp > 25, 1
        rule r = saw.high(current)
        0s   saw current=1
        1s   saw current=2
        9s   shed temp=30
        10s  saw current=3, shed temp=20
             > r saw = 1
        11s
             > r saw = 2
        12s
             > r saw = null
        1h
    """,
    "a dead sensor clears what was derived from it": f"""
        {SMOOTH}
        rule keep = motor.set(mean = smooth())
        rule top = room:motor.max(smooth())
        0s saw current=2
        1s saw current=4
        2s
           > keep saw.set(mean=3)
           > top shed = 3
        3s
           > keep saw.set(mean=null)
           > top shed = null
    """,
    "downtime is missing samples, and nothing is made up for": f"""
        {SMOOTH}
        rule r = motor.smooth()
        0s   saw current=2
        1s   saw current=4
        1.2s down
        1.8s
        2s   saw current=50
             > r saw = 3
        2.5s down
        1h   saw current=60
             > r saw = null
        3601s saw current=2
        3602s
             > r saw = 31
    """,
    "a reload keeps an unchanged series, and starts an edited one": f"""
        {SMOOTH}
        rule r = motor.smooth()
        0s   saw current=2
        1s   saw current=4
        1.5s reload
             series smooth = select avg( current ) from current@(2,1)
             rule r = motor.get(2 * smooth())
        2s   saw current=6
             > r saw = 6
        2.5s reload
             series smooth = SELECT max(current) FROM current @ (2, 1)
             > r saw = null
        3s   saw current=1
        4s   saw current=0
             > r saw = 12
        5s
             > r saw = 2
    """,
    "a moved node samples its new room, and a new node starts empty": """
        series air = SELECT temp FROM room.temp
        rule r = saw.air()
        0s   shed temp=1, loft temp=2
        5s   saw room=loft
        10s  loft temp=3
             > r saw = 2
        20s
             > r saw = 3
        21s  remove saw
             > r saw = null
        22s  add saw:motor room=shed
        1min
    """,
    "a move drops the samples of the old room at once, and keeps the node's own": """
        series s = SELECT current, temp FROM current + room.temp > -1
        rule t = saw.s(temp)
        rule c = saw.s(current)
        0s    shed temp=50, loft temp=20
        10s   saw current=1, shed temp=50, loft temp=20
        11s   saw current=7
              > t saw = 50
              > c saw = 1
        11.5s saw room=loft
              > t saw = null
        12s
              > c saw = 7
        13s
              > c saw = null
        21s
              > t saw = 20
    """,
    "a restart keeps a room's samples, unless the node moves with it": """
        series s = SELECT temp FROM room.temp > -1
        rule r = motor.s()
        0s   shed temp=50, loft temp=20
        9s   restart
        12s  down
        13s  saw room=loft
        20s
             > r fan = 20
    """,
    "an interlace in a rules file is no comment": """
        series both = SELECT current FROM saw.current # fan.current  -- two a second
        series right = SELECT * FROM both % 1
        rule r = shed.both()
        rule s = shed.right()
        0s   saw current=1, fan current=2
        1.5s
             > r shed = 2
             > s shed = 2
        2s
             > r shed = 1
        2.5s
             > r shed = null
             > s shed = null
    """,
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name, tmp_path, capsys):
    (tmp_path / "site.toml").write_text(MODEL)
    lines = (line.removeprefix(" " * 8) for line in SCENARIOS[name].splitlines())
    (tmp_path / "a.scenario").write_text("\n".join(["model site.toml", *lines]))
    assert main(["test", str(tmp_path)]) == 0, capsys.readouterr()


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("series s = SELECT mean FROM mean", "mean", "has no `period`"),
        ("series s = SELECT * FROM curent", "curent", "did you mean `current`"),
        ("series s = SELECT * FROM current # smoothed", "smoothed", "`#` is the interlace"),
        ("series s = SELECT * FROM shad.temp\nr = motor.s()", "shad.temp", "did you mean `shed`"),
        ("series s = SELECT * FROM s", "s", "made from itself"),
        ("series s = SELECT * FROM current & 1\nr = motor.s()", "& 1", "impossible"),
        ("series s = SELECT * FROM wave # wave", "s", "impossible in rules"),
        ("series s = SELECT * FROM temp # lit", "s", "schemas do not match"),
        ("series s = SELECT * FROM wave > -2000000", "s", "limit of 1,000,000 samples"),
        (
            "series s = SELECT 1 FROM (SELECT sum(wave) FROM wave @ (999, 1)) @ (999, 1)",
            "s",
            "limit of 100,000",
        ),
        ("series s = SELECT * FROM current FILTER BY current > 1, 5", "s", "the interval stays 1s"),
        ("series s = SELECT * FROM (SELECT * FROM current FILTER BY current > 1) > 1", "s", "off the clock"),
        ("series SELECT * FROM current", "SELECT", "has no name"),
        ("series temp = SELECT * FROM current", "temp", "name of an attribute"),
        (SMOOTH * 2, "smooth", "another series"),
        (SMOOTH + "r = room.smooth()", "smooth", "call it on a motor"),
        (SMOOTH + "r = motor{smoth() > 1}", "smoth", "did you mean `smooth`"),
        (SMOOTH + "r = motor{smooth() = 'x'}", "smooth() = 'x'", "cannot compare"),
        ("series s = SELECT * FROM current + wave\nr = motor.s()", "s", "name one, as in `s(current)`"),
        ("series s = SELECT * FROM current + wave\nr = motor.s(wav)", "wav", "did you mean `wave`"),
        ("series s = SELECT * FROM current\npattern s = atom(current > 1)", "s", "rename"),
    ],
)
def test_mistakes(text, marked, message):
    with pytest.raises(LoadError) as caught:
        loaded(text)
    [mistake] = caught.value.mistakes
    assert mistake.span.text == marked
    assert message in mistake.message


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ('{ type = "number", period = "0s" }', "longer than zero"),
        ('{ type = "number", period = 2 }', "expected a duration"),
        ('{ type = "event", period = "1s" }', "not sampled"),
    ],
)
def test_a_period_is_checked(attribute, message):
    with pytest.raises(LoadError, match=message):
        model(f"types.t.attributes.x = {attribute}")


@pytest.mark.parametrize(
    "source", ["wave + room.temp", "wave @ (3, 1) + room.temp > -1", "wave - 2ms # room.temp"]
)
def test_silence_costs_no_steps(source):
    engine = loaded(f"series s = SELECT count(*) FROM {source}\nr = motor.s()")
    assert engine.next_deadline_ms is None
    outputs = engine.write(START_MS, "shed", {"temp": 20})
    steps = 0
    while engine.next_deadline_ms is not None and steps < 9:
        outputs += engine.advance(engine.next_deadline_ms)
        steps += 1
    assert [output.value for output in outputs] == [1, 0]
    assert steps < 9


def test_a_lone_sample_costs_no_step_for_each_place_in_a_window():
    engine = loaded(
        "series s = SELECT count(wave) AS n, temp FROM wave @ (5000, 1) + room.temp\nr = motor.s(n)"
    )
    engine.write(START_MS, "saw", {"wave": 1})
    outputs = [engine.advance(engine.next_deadline_ms or engine.now_ms) for _ in range(4)]
    assert [output.value for step in outputs for output in step] == [1, 0]
    assert engine.next_deadline_ms is None


def test_state_is_bounded():
    engine = loaded(SMOOTH + "r = motor.smooth()")
    sizes = set()
    for second in range(500):
        engine.write(START_MS + 1000 * second, "saw", {"current": second})
        sizes |= {len(engine.snapshot())} if second > 5 else set()
    assert len(sizes) == 1


def test_a_restart_survives_the_removal_of_a_named_source_and_a_new_period_starts_afresh():
    text = SMOOTH + "series air = SELECT * FROM shed.temp\nr = motor.smooth()\ns = motor.air()"
    engine = loaded(text)
    for second in range(3):
        engine.write(START_MS + 1000 * second, "saw", {"current": 1})
    engine.apply(engine.now_ms, [Remove("shed")])
    data = Engine.restore(model(), engine.snapshot()).snapshot()
    edited = Engine.revive(model(MODEL.replace('"1s", default', '"2s", default')), data, rules(text), model())
    assert [(output.node, output.value) for output in edited.resume(engine.now_ms)] == [("saw", None)]


def test_a_watch_starts_with_the_samples_that_rules_have():
    engine = loaded(SMOOTH + "r = motor{smooth() > 9}")
    for second in range(3):
        engine.write(START_MS + 1000 * second, "saw", {"current": second})
    outputs = engine.add_rule(engine.now_ms, rule_text("w", "saw.smooth()"), actions=False)
    assert [output.value for output in outputs + engine.advance(START_MS + 3000)] == [0.5, 1.5]


def test_a_series_can_be_edited_to_name_another_node_under_an_unchanged_rule():
    engine = loaded("series air = SELECT * FROM shed.temp\nr = saw.air()")
    engine.load(START_MS, rules("series air = SELECT * FROM loft.temp\nr = saw.air()"))
    engine.write(START_MS, "loft", {"temp": 4})
    assert [output.value for output in engine.advance(START_MS + 10_000)] == [4]


def test_generated_readings_give_the_moving_average_worked_out_by_hand_across_restarts():
    text = "series s = SELECT avg(current) + temp FROM current @ (3, 1) + room.temp\nr = saw.s()"
    for seed in range(15):
        rng = random.Random(seed)
        engine, outputs, currents, temps, at_ms = loaded(text), [], {}, {}, 0
        while (at_ms := at_ms + rng.choice((0, 1, 250, 500, 500, 999, 1000, 1500))) < 60_000:
            value = rng.choice((None, *range(30)))
            node, name, samples, period_ms = rng.choice(
                [("saw", "current", currents, 1000)] * 6 + [("shed", "temp", temps, 10_000)]
            )
            samples[at_ms // period_ms] = value
            outputs += engine.write(START_MS + at_ms, node, {name: value})
            if rng.random() < 0.1:
                engine = Engine.restore(model(), engine.snapshot())
        outputs += engine.advance(START_MS + 100_000)
        expected, last = [], None
        for n in range(-5, 80):
            *window, temp = *(currents.get(n + k) for k in range(3)), temps.get(n // 10)
            value = None if None in (*window, temp) else fmean(window) + temp
            expected += [(START_MS + 1000 * n + 10_000, value)] * (value != last)
            last = value
        assert [(output.time_ms, output.value) for output in outputs] == expected != []


def test_replay(tmp_path, capsys):
    site = Path(__file__).parents[2] / "models" / "workshop.toml"
    rows = "".join(f"2026-01-05 10:00:{second:02},20,38\n" for second in range(20))
    (tmp_path / "day.csv").write_text(f"time,compressor.current,shed.temp\n{rows}")
    assert main(["replay", str(site), str(tmp_path / "day.csv")]) == 0
    assert capsys.readouterr().out == "2026-01-05T10:00:14+00:00  overload mobile.send('compressor')\n"


def test_a_move_made_in_the_model_file_drops_the_old_rooms_samples():
    text = """
        contexts = { place = ["room/motor"] }
        types.room.attributes.temp = { type = "number", period = "10s" }
        nodes = { room = { shed = {}, loft = {} }, motor = { saw = { room = "shed" }, fan = { room = "shed" } } }
    """
    house = House("series s = SELECT temp FROM room.temp\nr = motor.s()", text)
    house.write("shed", temp=50)
    assert house.at("11s") == ["r fan = 50", "r saw = 50"]
    edited = model_of(text.replace('"shed" }, fan', '"loft" }, fan'))
    engine = Engine.revive(edited, house.engine.snapshot(), former=house.model)
    assert shown(engine.resume(12_000)) == ["r saw = null"]
