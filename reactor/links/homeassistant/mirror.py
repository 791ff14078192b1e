"""Keeps a copy of Home Assistant's entities, and tells the hub what their changes mean for the bound nodes.

`subscribe_entities` sends all states and then each difference, with no gap between. All entities are kept,
bound or not, so that a reload needs no new subscription and a misspelt id gets a suggestion.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from reactor.base.errors import InputError
from reactor.daemon.hub import Hub
from reactor.links.homeassistant import limits
from reactor.links.homeassistant.bindings import Binding, Bindings
from reactor.links.homeassistant.connection import Lost, Troubled
from reactor.links.homeassistant.domains import PRESSED
from reactor.links.homeassistant.mismatches import mismatches
from reactor.links.homeassistant.readings import UNAVAILABLE, UNKNOWN, Entity, Reading
from reactor.site.values import Value, format_name

_SNAPSHOT = "all states"

_Use = tuple[str, str, Reading]
"""A node, its attribute, and how that is read."""


class _Fields(msgspec.Struct, frozen=True):
    state: str | None = msgspec.field(default=None, name="s")
    attributes: dict[str, Any] = msgspec.field(default_factory=dict, name="a")
    changed_at: float | None = msgspec.field(default=None, name="lc")


class _Removed(msgspec.Struct, frozen=True):
    attributes: list[str] = msgspec.field(default_factory=list, name="a")


class _Difference(msgspec.Struct):
    added: _Fields = msgspec.field(default_factory=_Fields, name="+")
    removed: _Removed = msgspec.field(default_factory=_Removed, name="-")


class _Event(msgspec.Struct):
    """Each entity is checked on its own, so that one bad state spoils no other."""

    added: dict[str, Any] = msgspec.field(default_factory=dict, name="a")
    changed: dict[str, Any] = msgspec.field(default_factory=dict, name="c")
    removed: list[str] = msgspec.field(default_factory=list, name="r")


class _Step:
    """Values by node and attribute, and the attributes that lost their source, by grace time and node."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, Value]] = {}
        self.lost: dict[int, dict[str, list[str]]] = {}


class Mirror:
    def __init__(self, hub: Hub, bindings: Bindings) -> None:
        self.in_step = False
        """Whether the copy is current: from a snapshot until the connection ends."""
        self._hub, self._bindings = hub, bindings
        self._entities: dict[str, Entity] = {}
        self._pressed_at: dict[str, str] = {}
        self._nodes: dict[str, set[str]] = {}
        self._bound: dict[str, Binding] = {}
        self._uses: dict[str, list[_Use]] = {}
        self._commanded: dict[str, set[str]] = {}
        self._told: set[str] = set()
        self._index()

    # Which nodes are bound

    def rebind(self, bindings: Bindings) -> None:
        before = {(node, key) for uses in self._uses.values() for node, key, _ in uses}
        self._bindings = bindings
        self._index()
        for node, key in before - {(node, key) for uses in self._uses.values() for node, key, _ in uses}:
            self._hub.available({node: [key]})  # The daemon gives it a grace time of its own.
        self._catch_up(self._bound.keys())

    def follow_nodes(self) -> None:
        """Nodes can be added and removed while the daemon runs."""
        tables = self._hub.site.tables
        if any(tables[name].rows.keys() != nodes for name, nodes in self._nodes.items()):
            before = self._nodes
            self._index()
            self._catch_up({node for name, nodes in self._nodes.items() for node in nodes - before[name]})

    def _index(self) -> None:
        self._nodes = {name: set(self._hub.site.tables[name].rows) for name in self._bindings.types}
        self._bound = {
            node: self._bindings.of(node, name) for name, nodes in self._nodes.items() for node in nodes
        }
        self._uses, self._commanded = {}, {}
        for node, binding in sorted(self._bound.items()):
            for key, reading in binding.readings.items():
                self._uses.setdefault(reading.entity, []).append((node, key, reading))
            for call in binding.calls.values():
                for entity in call.entities:
                    self._commanded.setdefault(entity, set()).add(node)

    def _catch_up(self, nodes: Iterable[str]) -> None:
        """Brings these nodes level with the copy, in one step, as old news."""
        step = _Step()
        for node in sorted(nodes):
            for key, reading in self._bound[node].readings.items():
                entity = self._entities.get(reading.entity) if self.in_step else None
                if reading.kind != "event":
                    self._read(step, (node, key, reading), entity)
        self._finish(step, _SNAPSHOT, replayed=True)
        if self.in_step:
            found = mismatches(self._nodes, self._bound, self._entities)
            for message in found:
                if message not in self._told:
                    self._hub.notice(message)
            self._told = set(found)

    # The connection

    def lose(self) -> None:
        self.in_step, self._entities = False, {}
        self._catch_up(self._bound.keys())

    def why_unreachable(self, entity_id: str) -> str | None:
        if (entity := self._entities.get(entity_id)) is None:
            return f"Home Assistant has no entity `{entity_id}`"
        return f"`{entity_id}` is unavailable" if entity.is_away else None

    def refuse(self, reason: str) -> None:
        """Counts a message that could not be read. Raises `Lost` if that may have been the snapshot."""
        self._hub.refuse("message", f"a message could not be read: {reason}")
        if not self.in_step:
            raise Lost("what it sent could not be read")

    def take(self, raw: object) -> None:
        """The first event after `lose` is the snapshot. Raises `Lost`."""
        try:
            event = msgspec.convert(raw, _Event)
        except msgspec.ValidationError as error:
            self.refuse(str(error))
            return
        if len(self._entities) + len(event.added) > limits.MAX_ENTITIES:
            raise Troubled(f"it has more entities than the limit of {limits.MAX_ENTITIES:,}")
        changes = self._decode(event)
        if not self.in_step:
            self._entities = {entity_id: new for entity_id, new, _ in changes if new is not None}
            self._pressed_at = {}
            for entity_id, entity in self._entities.items():
                self._has_new_time(entity_id, entity)
            self.in_step = True
            self._index()
            self._catch_up(self._bound.keys())
            return
        live, replayed = _Step(), _Step()
        for entity_id, new, is_reading in changes:
            self._change(entity_id, new, is_reading, live, replayed)
        if changes:
            self._finish(replayed, changes[0][0], replayed=True)
            self._finish(live, changes[0][0], replayed=False)

    def _decode(self, event: _Event) -> list[tuple[str, Entity | None, bool]]:
        """Each entity as it is now, and whether its state was reported, changed or not."""
        changes: list[tuple[str, Entity | None, bool]] = []
        for entity_id, raw in (*event.added.items(), *event.changed.items()):
            try:
                if entity_id in event.added:
                    old, difference = None, _Difference(msgspec.convert(raw, _Fields))
                else:
                    old, difference = self._entities.get(entity_id), msgspec.convert(raw, _Difference)
            except msgspec.ValidationError as error:
                self._hub.refuse(entity_id, f"its state could not be read: {error}")
                continue
            fields = difference.added
            if (state := old.state if old is not None and fields.state is None else fields.state) is None:
                self._hub.refuse(entity_id, "it came without a state")
                continue
            attributes = fields.attributes if old is None else old.attributes | fields.attributes
            for name in difference.removed.attributes:
                attributes.pop(name, None)
            # With `force_update`, a repeated state comes as a new time of change alone.
            changes.append(
                (entity_id, Entity(state, attributes), (fields.state, fields.changed_at) != (None, None))
            )
        return changes + [(entity_id, None, False) for entity_id in event.removed]

    def _change(
        self, entity_id: str, new: Entity | None, is_reading: bool, live: _Step, replayed: _Step
    ) -> None:
        old = self._entities.pop(entity_id, None)
        if new is None:
            self._pressed_at.pop(entity_id, None)
        else:
            self._entities[entity_id] = new
        is_pressed = new is not None and self._has_new_time(entity_id, new)
        if old is None or old.is_away or new is None or new.is_away:
            # What an entity comes back with may be what it had before, so it is no press and no new reading.
            for use in self._uses.get(entity_id, ()):
                if use[2].kind != "event":
                    self._read(replayed, use, new)
            if new is not None and not new.is_away:
                for node in self._commanded.get(entity_id, ()):
                    self._hub.retry_commands(node)
            return
        for use in self._uses.get(entity_id, ()):
            node, key, reading = use
            if reading.kind == "event" and entity_id.partition(".")[0] in PRESSED:
                if is_pressed:
                    name = new.attributes.get(reading.attribute or "event_type", "press")
                    if isinstance(name, str | int | float):
                        live.values.setdefault(node, {})[key] = str(name)
            elif _is_news(reading, old, new, is_reading):
                self._read(live, use, new)

    def _has_new_time(self, entity_id: str, entity: Entity) -> bool:
        """The time is remembered while the entity shows none, since it may come back with it."""
        if entity_id.partition(".")[0] not in PRESSED or entity.state in (UNKNOWN, UNAVAILABLE, ""):
            return False
        before, self._pressed_at[entity_id] = self._pressed_at.get(entity_id), entity.state
        return before != entity.state

    # Telling the hub

    def _read(self, step: _Step, use: _Use, entity: Entity | None) -> None:
        node, key, reading = use
        if entity is None or entity.is_away:
            step.lost.setdefault(self._bound[node].grace_ms, {}).setdefault(node, []).append(key)
            return
        try:
            value = reading.value(entity, self._hub.site.schema.timezone)
        except InputError as error:
            self._hub.refuse(reading.entity, f"{format_name(node)}.{format_name(key)}: {error}")
        else:
            if value is not None or reading.kind != "event":
                step.values.setdefault(node, {})[key] = value

    def _finish(self, step: _Step, source: str, *, replayed: bool) -> None:
        hub, nodes = self._hub, self._hub.site.nodes
        for grace_ms, attributes in step.lost.items():
            hub.unavailable(attributes, grace_ms)
        values = {
            node: each
            for node, each in step.values.items()
            if node in nodes and node in self._nodes.get(nodes[node].kind.name, ())
        }
        if values:
            hub.available(values)
            hub.report(source, values, replayed=replayed, channel="")  # An attribute has one entity.


def _is_news(reading: Reading, old: Entity, new: Entity, is_reading: bool) -> bool:
    if reading.attribute is None:
        return is_reading or (reading.unit is not None and old.unit != new.unit)
    if reading.zero_when_off and (old.state == "off") != (new.state == "off"):
        return True
    return bool(old.attributes.get(reading.attribute) != new.attributes.get(reading.attribute))
