import pytest

from tests.daemon.conftest import Clocks
from tests.daemon.rig import QUICK, Rig

MODEL = """
types.motor.attributes.current = { type = "number", period = "1h" }
types.motor.actions = { slow = { args = ["amps"] } }
nodes.motor.saw = {}
"""
RULES = "series mean = SELECT avg(current) FROM current @ (3, 1)\nguard = motor{mean() > 10}.slow(mean())\n"


@pytest.mark.parametrize("crash", [False, True])
async def test_a_window_fills_across_a_restart_and_a_reload(tmp_path, monkeypatch, crash):
    rig, clocks = Rig(tmp_path), Clocks(monkeypatch)
    rig.model.write_text(MODEL + QUICK)
    async with rig.running(RULES, crash=crash) as daemon:
        await clocks.elapse(61 - daemon._core.now_ms() / 60_000 % 60)  # To a minute into a slot.
        await rig.write("saw", current=9)
        await clocks.elapse(60)
        await rig.write("saw", current=12)
    clocks.jump(60)
    async with rig.running() as daemon:
        await rig.write("saw", current=18)
        rig.rules.write_text(RULES + "shown = motor.mean()\n")
        assert daemon.reload()
        await rig.idle()
        assert rig.wire.sent == []
        await clocks.elapse(60)
        await rig.idle()
    assert rig.wire.sent == ["saw.slow(13)"]
