"""What the daemon stores, as MessagePack. A change here or to the engine's snapshot is a new stored format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from msgspec import Struct, msgpack

from reactor.engine.outputs import Output
from reactor.engine.snapshot import tagged, untagged
from reactor.runtime.memory import Kept
from reactor.site.changes import Add, Change, Remove, Write
from reactor.site.schema import Action

StoredChange: TypeAlias = tuple[str, str | None, dict[str, Any] | None]
"""(node, None, values) is a write, (node, type, values) an addition, and (node, None, None) a removal."""

Values: TypeAlias = dict[str, dict[str, Any]]
"""By node, then by attribute."""


class Clock(Struct):
    """The engine's clock and the wall clock at one moment."""

    engine_ms: int
    wall_ms: int


class Command(Struct):
    """A rule's call that has not been seen through. Times are the engine's.

    `begun` marks one that is not safe to repeat and may have left.
    """

    id: int
    time_ms: int
    expires_at_ms: int
    rule: str
    node: str
    action: str
    args: tuple[Any, ...]
    is_else: bool
    begun: bool = False

    @classmethod
    def of(cls, output: Output, id: int, expires_ms: int) -> Command:
        time_ms, node = output.time_ms, str(output.node)
        return cls(
            id,
            time_ms,
            time_ms + expires_ms,
            output.rule,
            node,
            output.action,
            tagged(output.args),
            output.is_else,
        )

    @property
    def call(self) -> Output:
        args = untagged(self.args)
        return Output(
            self.time_ms, self.rule, "action", self.node, None, self.action, args, is_else=self.is_else
        )


class Said(Struct, array_like=True):
    """What the links have said of one attribute. A *channel* is one way by which it comes, such as a topic.

    `held` is a backlog that is not yet through: by channel, the last value and whether it is certainly unheard.
    `displaced` is what stood before the attribute turned unknown for want of its source.
    """

    origin: str
    grace_ms: int
    last: dict[str, Any]
    held: dict[str, tuple[Any, bool]]
    displaced: Any = None


class Group(Struct, omit_defaults=True):
    """One commit. `commands`, `kept` and `heard` give the new state of what changed, `None` for what is gone.

    `settled_ms` is the time up to which deadlines have run. It is `None` while `fresh` values are being
    collected, since the deadlines missed in downtime must not run before the resuming step.
    """

    clock: Clock
    settled_ms: int | None = None
    steps: list[tuple[int, list[StoredChange]]] = []
    fresh: Values = {}
    commands: dict[int, Command | None] = {}
    kept: dict[str, Kept | None] = {}
    heard: dict[str, dict[str, Said | None]] = {}


class Checkpoint(Struct):
    """Everything, with the model and the actions' signatures under which the engine's snapshot was taken."""

    state_id: str
    clock: Clock
    model: str
    actions: dict[str, dict[str, Action]]
    engine: bytes
    fresh: Values
    commands: list[Command]
    next_command_id: int
    kept: dict[str, Kept]
    heard: dict[str, dict[str, Said]] = {}

    def encode(self) -> bytes:
        return msgpack.encode(self)


def stored_changes(changes: Sequence[Change]) -> list[StoredChange]:
    """The changes must be checked ones, whose values are plain."""
    return [
        (change.node, None, None)
        if isinstance(change, Remove)
        else (change.node, change.type if isinstance(change, Add) else None, dict(change.values))
        for change in changes
    ]


def changes_of(stored: Sequence[StoredChange]) -> list[Change]:
    return [
        Remove(node) if values is None else Write(node, values) if kind is None else Add(node, kind, values)
        for node, kind, values in stored
    ]
