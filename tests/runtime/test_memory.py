"""`save` and `set_timer`."""

import asyncio
from datetime import timedelta

import pytest

from reactor import InputError, Node, action


class Pump(Node):
    @action
    async def start(self):
        await self.save(starts=self.saved.get("starts", 0) + 1)
        await self.set_timer("limit", "10min")

    @action
    async def slow_stop(self):
        await asyncio.sleep(20)
        await self.set_timer("limit", None)

    async def on_timer(self, name):
        await self.publish(name, self.saved["starts"])


def test_values_and_timers_outlive_a_restart_and_setting_again_starts_over(simulate):
    site = simulate(Pump)
    site.call("pump1", "start")
    site.advance("5min")
    site.call("pump1", "start")
    site.restart()
    site.advance("9min59s")
    assert site.published == []
    site.advance("1h")
    assert site.published == [("limit", 2)]


def test_a_timer_cancelled_while_it_waits_its_turn_does_not_ring(simulate):
    site = simulate(Pump)
    site.call("pump1", "start")
    site.advance("9min50s")
    site.call("pump1", "slow_stop")
    site.advance("1h")
    assert site.published == []


def test_a_timer_rings_until_its_handler_succeeds(simulate):
    site = simulate(Pump)
    site.call("pump1", "start")
    site.fail("pump1", "publish", "no broker", times=3)
    site.advance("10min6s")
    assert (len(site.failures), site.published) == (3, [])
    site.advance("1h")
    assert site.published == [("limit", 1)]


def test_a_new_node_of_the_same_name_starts_with_nothing(simulate):
    site = simulate(Pump)
    site.call("pump1", "start")
    site.remove("pump1")
    assert site.add("pump1", "pump").saved == {}
    site.advance("1h")
    assert site.published == []


def test_none_forgets_a_value_and_what_is_read_is_a_copy(simulate):
    site = simulate(Pump)
    pump = site["pump1"]
    site.run(pump.save(a=[1], b=2))
    pump.saved["a"].append(2)
    site.run(pump.save(b=None))
    assert pump.saved == {"a": [1]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pump: pump.save(a=object()), "JSON data"),
        (lambda pump: pump.save(a="x" * 2**20), "at most 1 MB"),
        (lambda pump: pump.set_timer("t", "5m"), "expected a duration"),
        (lambda pump: pump.set_timer("t", timedelta(seconds=-1)), "needs a duration"),
    ],
)
def test_refusals(simulate, call, message):
    site = simulate(Pump)
    with pytest.raises(InputError, match=message):
        site.run(call(site["pump1"]))
