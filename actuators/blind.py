import asyncio

from reactor import Node, action

TRAVEL_S = 20


class Blind(Node):
    """A motorised blind. A node runs one action at a time, so it is never reversed while it moves."""

    @action
    async def open(self) -> None:
        await self._travel("OPEN", "open")

    @action
    async def close(self) -> None:
        await self._travel("CLOSE", "closed")

    async def _travel(self, command: str, state: str) -> None:
        await self.publish(f"blinds/{self.name}/set", command)
        await asyncio.sleep(TRAVEL_S)  # No other node waits for this, and in a test it takes no time.
        await self.update(state=state)
