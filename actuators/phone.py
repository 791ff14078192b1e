from reactor import Node, action


class Phone(Node):
    """Someone to tell."""

    @action
    async def alert(self, what: str, where: str) -> None:
        await self.publish(f"phones/{self.name}/alert", f"{where}: {what}")
