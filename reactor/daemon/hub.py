"""What the daemon offers a link. All of it must be called on the event loop."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping

from reactor.base.errors import InputError
from reactor.daemon.durable import DurableCore
from reactor.daemon.results import Row, RuleInfo, rule_info, rule_rows
from reactor.engine.outputs import Output
from reactor.site.changes import Change, Write
from reactor.site.inputs import stored_value
from reactor.site.tree import Site
from reactor.site.values import Value

log = logging.getLogger("reactor")


class Hub:
    def __init__(self, core: DurableCore, link_name: str) -> None:
        self._core, self._name = core, link_name
        self._graces: dict[tuple[str, str], object] = {}
        self.is_synced = asyncio.Event()

    @property
    def site(self) -> Site:
        """To read from. A reload of the model replaces it."""
        return self._core.engine.site

    @property
    def state_id(self) -> str:
        """Sixteen hex digits that stay with the state folder, for client ids and unique ids."""
        return self._core.state_id

    @property
    def dry_run(self) -> bool:
        """If so, the link must only listen, and must not take over the session of a real daemon."""
        return self._core.dry_run

    @property
    def collecting(self) -> bool:
        """Whether readings are still being gathered for the resuming step. Rules have no results until then."""
        return self._core.fresh is not None

    # Readings

    def report(
        self, source: str, readings: Mapping[str, Mapping[str, object]], *, replayed: bool = False
    ) -> None:
        """One step: values by node and attribute. A value that is refused is counted, and the rest go in.

        `replayed` marks old news, such as a retained message or a snapshot: its presses are ignored, and its
        values are written only where they differ. `source` is the topic or entity, for messages.
        """
        core, writes = self._core, list[Change]()
        if core.closed:
            return  # `durable` raises, so it is not acknowledged.
        for node, values in readings.items():
            if checked := self._checked(source, node, values, replayed):
                writes.append(Write(node, checked))
        if writes:
            core.notices.counters["readings", self._name] += len(writes)
            (core.apply_checked if core.fresh is None else core.collect)(writes)

    def _checked(
        self, source: str, node: str, values: Mapping[str, object], replayed: bool
    ) -> dict[str, Value]:
        table = self.site.nodes.get(node)
        if table is None:
            self.refuse(source, str(self.site.no_such_node(node)))
            return {}
        checked = {}
        for key, raw in values.items():
            try:
                if key not in table.values:
                    raise InputError(f"`{node}` has no attribute `{key}`")
                value = stored_value(table.kind, node, key, raw)
            except InputError as error:
                self.refuse(source, str(error))
                continue
            if not replayed:
                checked[key] = value
                if self._graces:
                    self._graces.pop((node, key), None)
            elif table.kind.attributes[key].kind != "event" and value != self._current(node, key):
                checked[key] = value
        return checked

    def _current(self, node: str, key: str) -> object:
        table, row = self.site.find(node)
        fresh = {} if self._core.fresh is None else self._core.fresh.values.get(node, {})
        return fresh.get(key, table.values[key][row])

    async def durable(self) -> None:
        """Returns once all that was reported is on disk, and may be acknowledged. Raises `Stopped`."""
        await self._core.durable()

    async def room(self) -> None:
        """Returns at once unless the disk is behind. Await it between batches of readings. Raises `Stopped`."""
        await self._core.room()

    def refuse(self, source: str, message: str) -> None:
        """Counts and shows bad input."""
        self._core.notices.refuse(self._name, source, message)

    def count(self, name: str, amount: int = 1) -> None:
        """Adds to a counter of this link's, such as `overflowed`."""
        self._core.notices.counters[name, self._name] += amount

    def notice(self, message: str, level: int = logging.WARNING) -> None:
        """Tells of the link itself: that it was lost, or is back."""
        self._core.notices.add("link", self._name, message, level)

    def synced(self) -> None:
        """Says that the link is connected and has passed on its backlog, so that the daemon may resume."""
        self.is_synced.set()

    def retry_commands(self, node: str | None = None) -> None:
        """Says that the link, or one node's device, can take commands again."""
        self._core.outbox.retry_now(node)

    # Availability

    def unavailable(self, attributes: Mapping[str, Iterable[str]], grace_ms: int) -> None:
        """Makes these attributes, by node, unknown in one step after the grace time.

        One that gets a live reading, or is made `available`, is spared. One whose grace is running keeps it.
        """
        keys = [
            (node, key)
            for node, keys in attributes.items()
            for key in keys
            if (node, key) not in self._graces
        ]
        if keys:
            self._graces |= dict.fromkeys(keys, keys)
            self._core.loop.call_later(
                grace_ms / 1000, self._give_up, keys, context=self._core.context.copy()
            )

    def available(self, attributes: Mapping[str, Iterable[str]]) -> None:
        for node, keys in attributes.items():
            for key in keys:
                self._graces.pop((node, key), None)

    def close(self) -> None:
        """The link is gone."""
        self._graces.clear()
        self._core.listeners.pop(self, None)

    def _give_up(self, keys: list[tuple[str, str]]) -> None:
        lost: dict[str, dict[str, object]] = {}
        for node, key in keys:
            if self._graces.get((node, key)) is keys:
                del self._graces[node, key]
                if node in self.site.nodes and key in self.site.nodes[node].values:
                    lost.setdefault(node, {})[key] = None
        self.report("availability", lost, replayed=True)

    # Results

    def listen(self, on_outputs: Callable[[list[Output]], None], on_rules: Callable[[], None]) -> None:
        """`on_outputs` gets the outputs of each commit. `on_rules` is called after resuming and after each reload,
        when all results should be read afresh. Neither may block or raise."""
        self._core.listeners[self] = (on_outputs, on_rules)

    def rules(self) -> list[RuleInfo]:
        return [rule_info(self._core.engine, name) for name in self._core.rule_names]

    def rows(self, rule: str) -> list[Row]:
        """A rule's present results. Await `durable` before showing them."""
        return rule_rows(self._core.engine, rule)
