import asyncio
import contextlib

import pytest

from reactor import Add, LoadError, Node, Reactor, Remove, action
from tests.runtime.support import failed, now, virtual


@virtual
async def test_a_failing_driver_backs_off_and_starts_afresh_after_a_good_run(model):
    starts = []

    class Blind(Node):
        async def driver(self):
            starts.append(now())
            if len(starts) == 9:
                await asyncio.sleep(100)
            if len(starts) < 11:
                raise SystemExit

    async with Reactor.open(model, Blind) as home:
        await asyncio.sleep(3600)
    assert starts == [0, 1, 3, 7, 15, 31, 63, 123, 183, 284, 286]
    assert failed(home) == [("blind1", "driver", "error")] * 10


@virtual
async def test_drivers_follow_their_nodes_and_never_overlap(model):
    log = []

    class Blind(Node):
        async def driver(self):
            log.append((now(), self.name, "start"))
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.5)
                log.append((now(), self.name, "stop"))

    async with Reactor.open(model, Blind) as home:
        await asyncio.sleep(1)
        await home.apply([Remove("blind1"), Add("blind1", "blind")])
        await asyncio.sleep(1)
        await home.add("blind2", "blind")
        await asyncio.sleep(1)
        await home.remove("blind1")
        await asyncio.sleep(1)
    assert log == [
        (0, "blind1", "start"),
        (1.5, "blind1", "stop"),
        (1.5, "blind1", "start"),
        (2, "blind2", "start"),
        (3.5, "blind1", "stop"),
        (4.5, "blind2", "stop"),
    ]
    assert home.failures == []


@virtual
async def test_a_driver_whose_constructor_raises_is_retried_until_its_node_is_removed(model):
    class Blind(Node):
        def __init__(self):
            raise OSError("no port")

        async def driver(self):
            pass

    async with Reactor.open(model, Blind) as home:
        await asyncio.sleep(5)
        await home.remove("blind1")
        await asyncio.sleep(500)
    assert failed(home) == [("blind1", "driver", "error")] * 3


@virtual
async def test_a_driver_runs_beside_actions_and_can_call_one_as_it_stops(model):
    log = []

    class Blind(Node):
        @action
        async def close(self):
            await asyncio.sleep(0.75)
            log.append((now(), self["state"]))

        async def driver(self):
            try:
                while True:
                    await self.update(state=str(now()))
                    await asyncio.sleep(0.5)
            finally:
                await self.close()

    async with Reactor.open(model, Blind) as home:
        await home["blind1"].close()
    assert log == [(0.75, "0.5"), (1.5, "0.5")]


@virtual
async def test_a_driver_that_will_not_stop_does_not_hold_up_closing(model):
    class Blind(Node):
        async def driver(self):
            while True:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.sleep(60)

    async with Reactor.open(model, Blind):
        await asyncio.sleep(5)
    assert now() == 6


@virtual
async def test_no_driver_starts_when_the_rules_are_wrong(model):
    started = []

    class Blind(Node):
        async def driver(self):
            started.append(self.name)

    with pytest.raises(LoadError):
        async with Reactor.open(model, Blind, rules="a = rom"):
            pass
    await asyncio.sleep(1)
    assert started == []
