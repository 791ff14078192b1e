"""What links can count on."""

from tests.daemon.rig import until


async def test_a_bad_value_is_counted_with_its_source_and_the_rest_goes_in(rig):
    async with rig.running("") as daemon:
        for _ in range(50):
            rig.wire.hub.report("tele/x", {"hall": {"temp": "warm", "lux": 3}, "nobody": {"temp": 1}})
        assert (daemon.site.attributes("hall")["lux"], daemon.notices.counters["refused", "wire"]) == (3, 100)
        assert [notice.source for notice in daemon.notices.latest] == ["wire tele/x"] * 10


async def test_old_news_presses_nothing_and_hits_no_stage(rig):
    async with rig.running("ding = bell{press != ''}:lamp.on()\nthen = hall{temp > 0; lux > 0}"):
        await rig.write("hall", lux=1)
        await rig.write("hall", temp=1)
        rig.wire.hub.report("t", {"bell": {"press": "a"}, "hall": {"lux": 1}}, replayed=True)
        assert await rig.rows("then") == {}
        rig.wire.hub.report("t", {"hall": {"lux": 1}})
        assert await rig.rows("then") == {"hall": True}
    assert rig.wire.attempts == []


async def test_a_blip_dents_no_sum_and_an_outage_is_one_step(rig, clocks):
    both, totals = {"m1": ["power"], "m2": ["power"]}, []
    async with rig.running("total = meter.sum(power)"):
        hub = rig.wire.hub
        hub.listen(lambda outputs: totals.extend(output.value for output in outputs), lambda: None)
        hub.report("t", {"m1": {"power": 1}, "m2": {"power": 2}})
        hub.unavailable(both, 60_000)
        await clocks.elapse(0.9)
        hub.available({"m1": ["power"]})
        hub.report("t", {"m2": {"power": 2}})
        hub.unavailable(both, 60_000)
        await clocks.elapse(0.9)
        assert await rig.rows("total") == {None: 3}
        hub.unavailable(both, 60_000)
        await clocks.elapse(0.2)
        await until(lambda: len(totals) == 2)
    assert totals == [3, None]


async def test_a_large_commit_does_not_drop_a_quick_watcher(rig):
    async with rig.running("") as daemon:
        watch = await daemon.watch("m1.power")
        for power in range(15_000):
            rig.wire.hub.report("t", {"m1": {"power": power}})
        assert [(await anext(watch)).value for _ in range(15_000)][-1] == 14_999
