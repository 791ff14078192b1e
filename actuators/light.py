from reactor import Node, action


class Light(Node):
    """A dimmable lamp. The class's name says that it serves the type `light`."""

    @action
    async def on(self) -> None:
        await self.publish(f"lights/{self.name}/set", "ON")
        await self.update(lit=True)

    @action
    async def off(self) -> None:
        await self.publish(f"lights/{self.name}/set", "OFF")
        await self.update(lit=False)

    @action
    async def dim(self, level: float) -> None:
        """`level` is in percent. A rule may work it out from a reading, so it is kept within range."""
        percent = round(min(100, max(0, level)))
        await self.publish(f"lights/{self.name}/level", str(percent))
        await self.update(level=percent, lit=percent > 0)
