from reactor import Node, action


class Powermeter(Node):
    """A meter with a relay. It does not write `power`: only a reading can show that the power is off."""

    @action
    async def cut(self) -> None:
        await self.publish(f"meters/{self.name}/relay", "OFF")
        await self.update(live=False)

    @action
    async def restore(self) -> None:
        await self.publish(f"meters/{self.name}/relay", "ON")
        await self.update(live=True)
