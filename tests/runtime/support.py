"""A small site, and a way to run the live reactor on a clock that never really waits."""

import asyncio
import functools

from reactor import Node, action
from reactor.runtime.virtual import VirtualLoop

MODEL = """
timezone = "Europe/Berlin"
[contexts]
place = ["room/light", "room/blind", "room/powermeter"]
wiring = ["breaker/powermeter"]
[types.room.attributes]
motion = "bool"
lux = "number"
mode = "text"
wake = "clock"
press = "event"
[types.light]
attributes = { lit = "bool", level = "number" }
actions = { on = {}, off = {} }
[types.blind.attributes]
state = "text"
[types.powermeter.attributes]
power = "number"
[nodes.room]
hall = {}
attic = {}
[nodes.breaker]
b1 = {}
[nodes.light]
lamp = { room = "hall" }
bulb = { room = "attic" }
[nodes.blind]
blind1 = { room = "hall" }
[nodes.powermeter]
pm1 = { room = "hall", breaker = "b1" }
pm2 = { room = "attic", breaker = "b1" }
"""

LIGHTS = "lights = room{motion}/light.on() else off()"


def virtual(test):
    """Runs an async test on virtual time, and fails it if it leaves a task behind."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        loop = VirtualLoop()
        task = loop.create_task(test(*args, **kwargs))
        try:
            loop.run_until(10**12, task.done)
            assert task.done(), "the test waits for ever"
            task.result()
            assert not asyncio.all_tasks(loop)
        finally:
            loop.wind_up()

    return run


def now():
    return asyncio.get_running_loop().time()


def light_class(log, on_takes_s=0.0):
    """A light that notes the time, its name and the action whenever it finishes one."""

    class Light(Node):
        @action
        async def on(self):
            await asyncio.sleep(on_takes_s)
            log.append((now(), self.name, "on"))

        @action
        async def off(self):
            log.append((now(), self.name, "off"))

        @action
        async def dim(self, level: int):
            await asyncio.sleep(on_takes_s)
            log.append((now(), self.name, level))

    return Light


def failed(home):
    return [(failure.node, failure.action, failure.kind) for failure in home.failures]
