"""A daemon in this process, over files in a temporary folder, with a link that the test works by hand."""

import asyncio
import contextlib
import shutil

from reactor.daemon.daemon import Daemon
from reactor.daemon.link import Link, NotSent
from reactor.site.changes import Write
from tests.house import MODEL

QUICK = '\n[daemon]\nstartup = "0s"\n'


async def until(condition, limit_s=20):
    """Waits for something that another task, thread or process brings about, and returns it."""
    async with asyncio.timeout(limit_s):
        while not (result := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    return result


class Wire(Link):
    """Carries out every action. `faults` are raised, or awaited, by the next attempts."""

    name = "wire"

    def __init__(self):
        self.connected, self.syncs, self.hub = True, True, None
        self.sent, self.attempts, self.faults = [], [], []

    async def run(self, hub):
        self.hub = hub
        if self.syncs:
            hub.synced()
        await asyncio.Event().wait()

    def adopt(self, edited):
        return True

    def binds(self, node, type_name, action):
        return True

    def origin(self, node, type_name, attribute):
        return None

    async def send(self, call, type_name):
        text = str(call).partition(" ")[2]
        self.attempts.append(text)
        if not self.connected:
            raise NotSent("down")
        if self.faults:
            if isinstance(fault := self.faults.pop(0), Exception):
                raise fault
            await fault.wait()
        self.sent.append(text)

    def reconnect(self):
        self.connected = True
        self.hub.retry_commands()


class Rig:
    def __init__(self, folder):
        self.model, self.rules, self.state = folder / "site.toml", folder / "site.rules", folder / "state"
        self.model.write_text(MODEL + QUICK)
        self.wire, self.daemon = Wire(), None

    @contextlib.asynccontextmanager
    async def running(self, rules=None, *, wait=True, crash=False, **options):
        """With `crash`, the state is left as it was on disk at the end of the block."""
        if rules is not None:
            self.rules.write_text(rules)
        options = {"make_links": lambda model: [self.wire], "actuators": [], **options}
        copy = self.state.with_name("copy")
        async with Daemon.open(self.model, self.state, **options) as self.daemon:
            if wait:
                await self.daemon.running()
            yield self.daemon
            if crash:
                await self.daemon.durable()
                shutil.copytree(self.state, copy)
        if crash:
            shutil.rmtree(self.state)
            copy.rename(self.state)

    async def write(self, node, **values):
        await self.daemon.submit([[Write(node, values)]], "test")

    async def rows(self, rule):
        return dict((await self.daemon.rule(rule))[1])

    async def idle(self):
        await until(lambda: not self.daemon.waiting_commands)
        await self.daemon.durable()

    def notices(self, kind):
        return [notice.message for notice in self.daemon.notices.latest if notice.kind == kind]
