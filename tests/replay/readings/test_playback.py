from reactor.base.errors import Source
from reactor.language.rules import split_rules
from reactor.replay.readings import playback
from tests.replay.readings.house import MODEL

BLINK = """
dark = meter{(lit, 1s)}.set(lit = false)
bright = meter{(lit = false, 1s)}.set(lit = true)
"""


def test_the_outputs_of_a_long_gap_come_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(playback, "_OUTPUTS_HELD", 10)
    steps = [(0, "pm1", {"lit": True}), (500_000, "pm2", {"power": 1.0})]
    lists = list(playback.Playback(MODEL, split_rules(Source("a.rules", BLINK))).run([steps]))
    assert [output.time_ms for outputs in lists for output in outputs] == list(range(1000, 500_001, 1000))
    assert max(map(len, lists)) <= 11
