"""Entities as attributes."""

import pytest
from websockets.asyncio.server import broadcast

from reactor.site.changes import Add, Remove
from tests.daemon.rig import until
from tests.links.homeassistant.home import NODES

COLD = "cold = room{temp < 10}:mobile.send('cold')"
RING = "ring = bell{press != ''}:mobile.send($.press)"
T1, T2, T3 = (f"2026-01-05T10:00:0{second}.000+00:00" for second in range(3))


async def test_the_snapshot_and_then_changes_become_values(home, server):
    async with home.running():
        assert [home.value("hall", key) for key in ("temp", "lux", "motion")] == [20, 100, False]
        assert (home.value("lamp", "lit"), home.value("lamp", "level")) == (False, 0)
        server.set("sensor.temp", "-3.5")
        server.set("light.hall", "on", brightness=128)
        await home.settled()
        assert [home.value("hall", "temp"), home.value("lamp", "lit"), home.value("lamp", "level")] == [
            -3.5,
            True,
            50,
        ]


async def test_what_changed_during_an_outage_is_one_step(home, server):
    server.set("sensor.lux", "20")
    async with home.running("torn = room{temp != lux}:mobile.send('torn')"):
        async with home.outage():
            server.set("sensor.temp", "30")
            server.set("sensor.lux", "30")
        await home.settled()
        assert (home.value("hall", "temp"), home.messages()) == (30, [])
        server.set("sensor.temp", "31")
        await home.settled()
        assert home.messages() == ["torn"]


async def test_a_state_and_its_attributes_change_in_one_step(home, server):
    async with home.running("torn = light{lit & level = 0}:mobile.send('torn')"):
        server.set("light.hall", "on", brightness=1)
        await home.settled()
        assert (home.value("lamp", "level"), home.messages()) == (1, [])


async def test_only_a_reported_state_is_a_new_reading(home, server):
    async with home.running("twice = room{temp > 30; temp > 30}:mobile.send('twice')"):
        server.set("sensor.temp", "35")
        server.set("sensor.temp", "35", battery=80)
        server.set("sensor.temp", "unavailable")
        server.set("sensor.temp", "35")
        await home.settled()
        async with home.outage():
            pass
        await home.settled()
        assert home.messages() == []
        server.set("sensor.temp", "35", force_update=True)
        await home.settled()
        assert home.messages() == ["twice"]


async def test_an_entitys_attribute_follows_changes_and_removal(home, server):
    async with home.running(nodes='[nodes]\nroom.hall.homeassistant.lux = "sensor.temp.light"'):
        for attributes, expected in [({"light": 7}, 7), ({"light": 7, "other": 1}, 7), ({}, None)]:
            server.set("sensor.temp", "20", **attributes)
            await home.settled()
            assert home.value("hall", "lux") == expected


@pytest.mark.parametrize("grace", ["0s", "1h"])
@pytest.mark.parametrize(
    "states", [("5", "unavailable", "5"), ("unavailable", "5"), ("5", "unknown", "5"), ("5", "outage", "5")]
)
async def test_pitfall_6_coming_back_from_unavailable_fires_once(home, server, states, grace):
    async with home.running(COLD, settings=f'grace = "{grace}"'):
        for state in states:
            if state == "outage":
                async with home.outage():
                    await until(lambda: grace != "0s" or home.value("hall", "temp") is None)
            else:
                server.set("sensor.temp", state)
                if (state, grace) == ("unavailable", "0s"):
                    await until(lambda: home.value("hall", "temp") is None)
            await home.settled()
        assert home.messages() == ["cold"]


async def test_pitfall_10_old_presses_are_not_replayed(home, server):
    async with home.running(RING):
        server.set("event.bell", "unavailable")
        server.set("event.bell", T1, event_type="single")
        server.set("event.bell", T1, event_type="single", friendly_name="Bell")
        server.set("event.bell", "unknown", event_type=None)
        server.set("event.bell", T1, event_type="single")
        server.set("event.bell", T1, event_type="single", force_update=True)
        await home.settled()
        assert home.messages() == []
        server.set("event.bell", T2, event_type="double")
        await home.settled()
        assert home.messages() == ["double"]
        async with home.outage():
            server.set("event.bell", T3, event_type="single")
        server.set("event.bell", "unavailable")
        server.set("event.bell", T1, event_type="single")
        server.remove("event.bell")
        server.set("event.bell", T2, event_type="single")
        assert home.daemon.reload()
        await home.settled()
    async with home.running(RING):
        await home.settled()
    assert home.messages() == ["double"]


async def test_the_first_press_ever_and_equal_presses_all_count(home, server):
    server.set("event.bell", "unknown", event_type=None)
    async with home.running(RING):
        for time in (T1, T2, T3):
            server.set("event.bell", time, event_type="single")
        await home.settled()
        assert home.messages() == ["single"] * 3


async def test_a_text_sensor_can_be_a_button(home, server):
    server.set("sensor.action", "stale")
    async with home.running(RING, NODES.replace("event.bell", "sensor.action")):
        for state in ("", "single", "", "single", "unavailable", "single", "unknown"):
            server.set("sensor.action", state)
        await home.settled()
        assert home.messages() == ["single", "single"]


async def lose(home, how):
    if how == "connection":
        await home.server.stop()
        await until(lambda: not home.link.connected)
        return
    if how == "removed":
        home.server.remove("sensor.temp")
    else:
        home.server.set("sensor.temp", "unavailable", **({"restored": True} if how == "restored" else {}))
    await home.settled()


LOSSES = pytest.mark.parametrize("how", ["unavailable", "restored", "removed", "connection"])


@LOSSES
async def test_a_lost_value_is_kept_during_the_grace_time(home, how):
    nodes = NODES + 'room.den.homeassistant = { temp = "sensor.temp", grace = "20ms" }'
    async with home.running(nodes=nodes):
        assert home.value("den", "temp") == 20
        await lose(home, how)
        await until(lambda: home.value("den", "temp") is None)
        assert home.value("hall", "temp") == 20


async def test_coming_back_with_the_same_value_ends_the_grace_time(home, server):
    async with home.running(settings='grace = "300ms"'):
        server.set("sensor.temp", "unavailable")
        server.set("sensor.temp", "20")
        server.set("sensor.lux", "unavailable")
        await until(lambda: home.value("hall", "lux") is None)
        assert home.value("hall", "temp") == 20


async def test_unknown_is_unknown_at_once(home, server):
    async with home.running():
        server.set("sensor.temp", "unknown")
        await home.settled()
        assert home.value("hall", "temp") is None


async def test_stored_values_do_not_outlive_a_home_assistant_that_stays_down(home, server, monkeypatch):
    monkeypatch.setattr("reactor.daemon.limits.MAX_SYNC_WAIT_S", 0)
    async with home.running():
        await until(lambda: home.value("hall", "temp") == 20)
    await server.stop()
    async with home.running(settings='grace = "20ms"'):
        await until(lambda: home.value("hall", "temp") is None)
        assert home.link.detail == "the connection was refused"


async def test_nothing_is_taken_until_home_assistant_has_started(home, server):
    server.core_state = "STARTING"
    server.set("sensor.temp", "0")
    async with home.running(COLD, wait=False) as daemon:
        await until(lambda: server.requests.count("get_config") > 3)
        assert (daemon.ready, home.link.connected, home.link.detail) == (
            False,
            False,
            "Home Assistant is starting",
        )
        server.set("sensor.temp", "21")
        server.core_state = "RUNNING"
        await daemon.running()
        await home.settled()
        assert (home.value("hall", "temp"), home.messages()) == (21, [])


async def test_bad_input_is_counted_with_its_source_and_affects_nothing_else(home, server):
    async with home.running() as daemon:
        server.set("sensor.temp", "warm")
        for event in (
            None,
            {"c": []},
            {"c": {"sensor.lux": {"+": {"s": 5}}}},
            {"c": {"sensor.new": {"+": {}}}},
        ):
            server.emit(event)
        for text in ("{", "[]", b"\xff", '{"type": "event", "event": ' + "[" * 100_000):
            broadcast(server.subscribers, text)
        server.set("sensor.lux", "7")
        await home.settled()
        assert (home.value("hall", "temp"), home.value("hall", "lux"), len(server.logins)) == (20, 7, 1)
        assert daemon.notices.counters["refused", "homeassistant"] == 9
        first = next(notice for notice in daemon.notices.latest if notice.kind == "refused")
        assert (first.source, first.message) == (
            "homeassistant sensor.temp",
            "hall.temp: expected a number, not 'warm'",
        )


async def test_a_missing_entity_is_named_once_and_used_when_it_appears(home, server):
    async with home.running(nodes=NODES.replace("sensor.temp", "sensor.tmep")):
        async with home.outage():
            pass
        assert home.told("tmep") == [
            "Home Assistant has no entity `sensor.tmep`, to which `hall` is bound; did you mean `sensor.temp`?"
        ]
        server.set("sensor.tmep", "4")
        await home.settled()
        assert home.value("hall", "temp") == 4


async def test_a_misspelt_attribute_and_mixed_units_are_named(home, server):
    server.set("sensor.porch", "68", unit_of_measurement="°F", illuminance=3)
    porch = 'room.porch.homeassistant = { temp = "sensor.porch", lux = "sensor.porch.iluminance" }'
    async with home.running(nodes=NODES + porch):
        assert home.told("has no attribute `iluminance` for `porch`; did you mean `illuminance`?")
        assert home.told("`room.temp` comes in °C from `sensor.temp` and °F from `sensor.porch`")


async def test_a_reload_rebinds_over_the_same_connection(home, server):
    async with home.running(RING, settings='grace = "300ms"') as daemon:
        server.set("binary_sensor.motion", "unavailable")
        await home.settled()
        nodes = NODES.replace("sensor.temp", "sensor.lux").replace(', motion = "binary_sensor.motion"', "")
        home.write_model(nodes, 'grace = "300ms"')
        assert daemon.reload()
        assert home.value("hall", "temp") == 100
        server.set("sensor.lux", "unavailable")
        await until(lambda: home.value("hall", "temp") is None)
        assert (home.value("hall", "motion"), len(server.logins), home.messages()) == (None, 1, [])


async def test_a_state_that_a_rule_has_set_back_is_not_taken_again(home, server):
    rules = "seen = room{motion}:mobile.send('seen')\nreset = room{(motion, 20ms)}.set(motion = false)"

    async def seen():
        await home.settled()
        await until(lambda: home.value("hall", "motion") is False)
        return len(home.messages())

    async with home.running(rules):
        server.set("binary_sensor.motion", "on")
        assert await seen() == 1
        async with home.outage():
            pass
        server.set("binary_sensor.motion", "unavailable")
        server.set("binary_sensor.motion", "on")
        assert await seen() == 1
    async with home.running(rules):
        assert await seen() == 1
        server.set("binary_sensor.motion", "off")
        await home.settled()
    server.set("binary_sensor.motion", "on")
    async with home.running(rules):
        assert await seen() == 2


async def test_a_types_binding_covers_nodes_that_come_and_go(home, server):
    server.set("light.porch", "on", brightness=255)
    async with home.running(nodes='[types.light.homeassistant]\nentity = "light.{name}"') as daemon:
        await daemon.submit([[Add("porch", "light", {}), Add("No Id", "light", {})]], "test")
        await until(lambda: home.value("porch", "level") == 100)
        await home.send("porch", "off")
        assert server.calls == [("light.turn_off", "light.porch", {})]
        await daemon.submit([[Remove("porch")]], "test")
        server.set("light.porch", "off")
        await home.settled()
        assert home.notices("refused") == []
