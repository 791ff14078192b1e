import asyncio
from contextlib import suppress

from reactor import Node, action

RETRIES = 4
PAUSE_S = 5


class Heater(Node):
    """An electric heater behind a relay."""

    @action
    async def on(self) -> None:
        await self._switch(running=True)

    @action
    async def off(self) -> None:
        """A heater that stays on is a danger, so this tries several times before it gives up."""
        for _ in range(RETRIES):
            with suppress(Exception):
                return await self._switch(running=False)
            await asyncio.sleep(PAUSE_S)
        return await self._switch(running=False)

    async def _switch(self, *, running: bool) -> None:
        await self.publish(f"heaters/{self.name}/set", "ON" if running else "OFF")
        await self.update(running=running)
