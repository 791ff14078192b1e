"""Joins an engine to an event loop: tells it the time, and hands its outputs to nodes and watchers.

Every input enters through `_step`, and every output leaves through `_dispatch`. Both are synchronous, and
user code runs only in jobs and callbacks after them, so nobody sees half a step and no step waits.
The daemon's subclass puts a journal behind the former and holds back the latter until that is on disk.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import itertools
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from reactor.base.errors import InputError, LoadError, ReactorError, Source, Span
from reactor.engine.engine import Engine
from reactor.engine.outputs import Output
from reactor.language.rules import RuleText
from reactor.runtime import limits, threads
from reactor.runtime.actor import Actor
from reactor.runtime.discovery import Actuator
from reactor.runtime.drivers import Driver
from reactor.runtime.feedback import Trail, runaway, trail_after
from reactor.runtime.jobs import Job, acting, check_not_overtaken, current_job
from reactor.runtime.mailbox import Mailbox
from reactor.runtime.memory import Memory
from reactor.runtime.outside import Outside
from reactor.runtime.records import Failure
from reactor.runtime.watch import Change as Report
from reactor.runtime.watch import Feed, Watch
from reactor.site.changes import Add, Change, Remove, Write
from reactor.site.model import Model
from reactor.site.values import Value

if TYPE_CHECKING:
    from reactor.runtime.live import Reactor

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    time_limit_s: float = limits.TIME_LIMIT_S
    mailbox_size: int = limits.MAILBOX_SIZE
    close_limit_s: float = limits.CLOSE_LIMIT_S

    def __post_init__(self) -> None:
        limits.check_seconds("time_limit_s", self.time_limit_s)
        limits.check_size("mailbox_size", self.mailbox_size)
        limits.check_seconds("close_limit_s", self.close_limit_s)


class Core:
    def __init__(
        self,
        engine: Engine,
        actuators: Mapping[str, Actuator],
        loop: asyncio.AbstractEventLoop,
        outside: Outside,
        settings: Settings,
        facade: Callable[[Core], Reactor],
    ) -> None:
        self.actuators, self.loop, self.outside, self.settings = actuators, loop, outside, settings
        self.context = contextvars.copy_context()
        """What jobs and callbacks start from, so that none inherits from whoever happened to cause it."""
        self.context.run(current_job.set, None)
        self.context.run(acting.set, None)
        self.reactor = facade(self)
        self.mailboxes: dict[str, Mailbox] = {}
        """By name, so that a node added again acts only after its forerunner's last call."""
        self.failures: deque[Failure] = deque(maxlen=limits.FAILURES_KEPT)
        self.memory = Memory(self)
        self.closed = self._closing = False
        self._refusal: str | None = None
        """Why new jobs are dropped, in the last stage of closing and while down."""
        self._origin_ms, self._origin_s = engine.now_ms, loop.time()
        self._actors: dict[str, Actor] = {}
        self._retired: dict[str, Actor] = {}
        """The actors of removed nodes, until the step that reports their leaving is dispatched."""
        self._drivers: dict[str, Driver] = {}
        self._watches: dict[str, tuple[RuleText, Feed]] = {}
        self._watch_numbers = itertools.count(1)
        self._noted: list[tuple[str, str, Value, Value]] = []
        self._alarm: tuple[int, asyncio.TimerHandle] | None = None
        self._quieter = asyncio.Event()
        self._adopt(engine)

    def _adopt(self, engine: Engine) -> None:
        self.engine = engine
        for type_name, actuator in self.actuators.items():
            if actuator.has_handler:
                engine.observe(type_name, lambda *change: self._noted.append(change))

    # Time

    def now_ms(self) -> int:
        """The wall clock at opening plus monotonic time since. Rounding up keeps a hold from ending early."""
        elapsed_us = round((self.loop.time() - self._origin_s) * 1e6)
        return self._origin_ms - (-elapsed_us // 1000)

    def wall_ms(self, time_ms: int) -> int:
        """What the wall clock calls an engine time."""
        return time_ms

    def catch_up(self) -> int:
        """Runs the deadlines that are due, apart from any input, so that their calls are not blamed on it."""
        now_ms = self.now_ms()
        due_ms = self.engine.next_deadline_ms
        if due_ms is not None and due_ms <= now_ms:
            self._dispatch(self.engine.advance(now_ms), None, {})
        return now_ms

    def _set_alarm(self) -> None:
        due_ms = self.engine.next_deadline_ms
        if due_ms is None or self._closing or (self._alarm is not None and self._alarm[0] <= due_ms):
            return
        self._clear_alarm()
        due_s = self._origin_s + (due_ms - self._origin_ms) / 1000
        self._alarm = (due_ms, self.loop.call_at(due_s, self._ring, context=self.context.copy()))

    def _clear_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm[1].cancel()
            self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        self.catch_up()
        self._set_alarm()

    # Threads

    def check_loop(self) -> None:
        if asyncio._get_running_loop() is not self.loop:
            raise ReactorError(
                "this call must be made on the reactor's event loop: from another thread through "
                "`asyncio.run_coroutine_threadsafe`, and on a simulated site through its `run` or `call`"
            )

    def request(self, function: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> Coroutine[Any, Any, T]:
        """A coroutine to await or, in the thread of a plain action, its result."""
        return threads.on_loop(lambda: function(*args)) if threads.in_worker() else function(*args)

    def read(self, function: Callable[[], T]) -> T:
        """Reads the site between steps, also from the thread of a plain action."""
        if not threads.in_worker() or self.closed:
            return function()

        async def read() -> T:
            return function()

        return threads.on_loop(read)  # type: ignore[no-any-return]

    # Inputs

    async def submit(self, changes: Sequence[Change]) -> None:
        await self.enter("update", lambda: self.apply(changes))

    async def enter(self, what: str, step: Callable[[], object]) -> None:
        """Takes an input from a program. It always yields, so that a loop of inputs starves nobody."""
        self.check_loop()
        job = current_job.get()
        if job is not None and job.lingers:  # A reader task that an action once started may go on reporting.
            check_not_overtaken(what)
        step()
        await asyncio.sleep(0)

    def apply(self, changes: Sequence[Change]) -> None:
        if len(changes) == 1 and isinstance(write := changes[0], Write):
            self._step(lambda now_ms: self.engine.write(now_ms, write.node, write.values))
        else:
            self._step(lambda now_ms: self.engine.apply(now_ms, changes), changes)

    def load(self, rules: Sequence[RuleText]) -> None:
        self._step(lambda now_ms: self._with_watches(partial(self.engine.load, now_ms), rules, "rules were"))
        self.start_drivers()

    def add_rule(self, rule: RuleText) -> None:
        self._step(lambda now_ms: self.engine.add_rule(now_ms, rule))

    def drop_rule(self, name: str) -> None:
        if name in self._watches:
            raise InputError(f"there is no rule `{name}`")
        self._step(lambda now_ms: self.engine.drop_rule(now_ms, name))

    @property
    def rule_names(self) -> list[str]:
        return [name for name in self.engine.rule_names if name not in self._watches]

    def _step(self, run: Callable[[int], list[Output]], changes: Sequence[Change] = ()) -> None:
        if self.closed:
            raise ReactorError("the reactor has closed")
        self._take_step(run, self.catch_up(), changes)

    def _take_step(self, run: Callable[[int], list[Output]], now_ms: int, changes: Sequence[Change]) -> None:
        site = self.engine.site
        leaving = {
            change.node: (self.actor(change.node), site.attributes(change.node) | site.parents(change.node))
            for change in changes
            if isinstance(change, Remove) and change.node in site.nodes
        }
        outputs = run(now_ms)
        for actor, values in leaving.values():
            self._retire(actor, values)
        for change in changes:
            if isinstance(change, Add):
                self._start_driver(change.node)
        trail = trail_after(current_job.get()) if outputs or self._noted else None
        removed, self._retired = self._retired, {}
        self._dispatch(outputs, trail, removed)

    def _retire(self, actor: Actor, last_values: dict[str, Value]) -> None:
        actor.last_values = last_values
        self._retired[actor.name] = self._actors.pop(actor.name)
        self.memory.forget(actor.name)
        if actor.name in self._drivers:
            self._drivers[actor.name].stop()

    # Outputs

    def _dispatch(self, outputs: list[Output], trail: Trail | None, removed: Mapping[str, Actor]) -> None:
        self._set_alarm()
        jobs = self._handler_jobs()
        outputs, reports = self._split_off_watched(outputs, removed)
        for output in outputs:
            self.context.copy().run(self.outside.output, output)
            if output.is_command and (job := self.actor(str(output.node)).job_for(output)):
                jobs.append(job)
        self._deliver(reports, jobs, trail)

    def _handler_jobs(self) -> list[Job]:
        noted, self._noted = self._noted, []
        nodes = self.engine.site.nodes
        return [
            self.actor(name).job_for_change(key, old, new) for name, key, old, new in noted if name in nodes
        ]

    def _split_off_watched(
        self, outputs: list[Output], removed: Mapping[str, Actor]
    ) -> tuple[list[Output], dict[Feed, list[Report]]]:
        reports: dict[Feed, list[Report]] = {}
        if not self._watches:
            return outputs, reports
        nodes, zone = self.engine.site.nodes, self.engine.site.schema.timezone
        for output in outputs:
            name = output.node
            if output.rule in self._watches:
                gone = name in removed and (
                    name not in nodes or (output.kind != "enter" and output.value is None)
                )
                actor = None if name is None else removed[name] if gone else self.actor(name)
                reports.setdefault(self._watches[output.rule][1], []).append(Report(output, actor, zone))
        return [output for output in outputs if output.rule not in self._watches], reports

    def _deliver(self, reports: dict[Feed, list[Report]], jobs: list[Job], trail: Trail | None) -> None:
        for feed, changes in reports.items():
            feed.put(changes)
        for job in jobs:
            job.trail = trail
            self.post(job)

    def post(self, job: Job) -> None:
        name = job.actor.name
        if self._refusal is not None:
            job.fail("dropped", f"was dropped, because {self._refusal}")
        elif reason := runaway(job, self.loop.time()):
            job.fail("loop", reason)
        else:
            if name not in self.mailboxes:
                self.mailboxes[name] = Mailbox(lambda: self._forget(self.mailboxes, name))
                if self._closing:
                    self.mailboxes[name].hurry(self.settings.close_limit_s)
            self.mailboxes[name].post(job, job.actor.cls.mailbox_size or self.settings.mailbox_size)

    def report(self, failure: Failure) -> None:
        self.failures.append(failure)
        self.context.copy().run(self.outside.failure, failure)

    # Nodes

    def actor(self, name: str) -> Actor:
        if name not in self._actors:
            self._actors[name] = Actor(self, name, self.engine.site.find(name)[0].kind)
        return self._actors[name]

    def start_drivers(self) -> None:
        """Also starts the timers of nodes."""
        self.memory.arm()
        for type_name, actuator in self.actuators.items():
            for name in list(self.engine.site.tables[type_name].rows) if actuator.has_driver else ():
                self._start_driver(name)

    def _start_driver(self, name: str) -> None:
        actuator = self.actuators.get(self.engine.site.type_of(name) or "")
        if actuator is not None and actuator.has_driver and not self._closing:
            if name not in self._drivers:
                self._drivers[name] = Driver(lambda: self._forget(self._drivers, name))
            self._drivers[name].start(self.actor(name))

    def _stop_drivers(self) -> None:
        self.memory.disarm()
        for driver in list(self._drivers.values()):
            driver.stop()

    def _forget(self, busy: dict[str, Any], name: str) -> None:
        del busy[name]
        if not busy:
            self._quieter.set()

    async def wait_until(self, quiet: Callable[[], bool]) -> None:
        """`quiet` is tried whenever the last mailbox or the last driver is done."""
        while not quiet():
            self._quieter.clear()
            await self._quieter.wait()

    # Watches

    def watch(self, query: str) -> Watch:
        self.check_loop()
        taken = self.engine.rule_names
        name = next(name for number in self._watch_numbers if (name := f"watch {number}") not in taken)
        rule = RuleText(Span(Source("<watch>", query), 0, len(query)), name)

        def drop_soon() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self._drop_watch, name, context=self.context.copy())

        def add(now_ms: int) -> list[Output]:
            outputs = self.engine.add_rule(now_ms, rule, actions=False)
            self._watches[name] = (rule, feed)
            return outputs

        feed = Feed(query, drop_soon)
        self._start_watch(rule, add)
        return Watch(feed, name)

    def _start_watch(self, rule: RuleText, add: Callable[[int], list[Output]]) -> None:
        self._step(add)

    def _drop_watch(self, name: str) -> None:
        if not self.closed and name in self._watches:
            self._step(lambda now_ms: self.engine.drop_rule(now_ms, name))
            self._watches.pop(name)[1].wake()

    # Stopping and starting again

    async def close(self) -> None:
        """Stops drivers and timers, and sees calls through: all if that is quick, the newest always."""
        limit_s = self.settings.close_limit_s
        try:
            if not self.closed:
                self.catch_up()
            self._wind_down()
            for mailbox in self.mailboxes.values():
                mailbox.hurry(limit_s)
            cut = self.loop.call_later(2 * limit_s, self._keep_only_newest)
            try:
                await self.wait_until(lambda: not self.mailboxes and not self._drivers)
            finally:
                cut.cancel()
        finally:
            self.abort("closing the reactor was interrupted")
            self.shut()

    def _wind_down(self) -> None:
        self._closing = True
        self._clear_alarm()
        self._stop_drivers()

    def _keep_only_newest(self) -> None:
        self._refusal = "the reactor is closing and has run out of time"
        for mailbox in self.mailboxes.values():
            mailbox.keep_only_newest(self._refusal)

    def abort(self, reason: str) -> None:
        """Stops at once. Each unfinished call is reported."""
        self._wind_down()
        self._refusal, self.closed = reason, True
        for mailbox in list(self.mailboxes.values()):
            mailbox.abort(reason)

    def shut(self) -> None:
        """Lets watchers finish, after `abort`."""
        for _, feed in self._watches.values():
            feed.end()
            feed.wake()

    def replace_engine(self, engine: Engine) -> None:
        """Goes on with a restored engine and, as a new process would, with new `Node` objects."""
        self._stop_drivers()
        for actor in self._actors.values():
            actor.forget_node()
        self._move_into(engine)
        self._set_alarm()

    def switch_model(
        self, former: Model, model: Model, actuators: Mapping[str, Actuator], rules: Sequence[RuleText]
    ) -> None:
        """Goes on under an edited model, in one step. Raises `ReactorError`, changing nothing."""
        now_ms = self.catch_up()
        engine = self._revived(former, model, rules, now_ms)
        self.actuators = actuators
        self._move_into(engine)
        self._take_step(engine.resume, now_ms, ())
        self.start_drivers()

    def _revived(self, former: Model, model: Model, rules: Sequence[RuleText], now_ms: int) -> Engine:
        """`Engine.revive` on the present state."""
        revive = partial(Engine.revive, model, self.engine.snapshot(), former=former, now_ms=now_ms)
        return self._with_watches(revive, rules, "model was")

    def _with_watches(self, load: Callable[[list[RuleText]], T], rules: Sequence[RuleText], what: str) -> T:
        """Loads the rules and the watches. A watch that the edit breaks is ended, not in the way."""
        watched = {rule.span.source: rule for rule, _ in self._watches.values()}
        broken: dict[str, str] = {}
        while True:
            try:
                loaded = load([*rules, *watched.values()])
                break
            except LoadError as error:
                # A watch can have mistakes that stand in a pattern, so the rules are judged without it.
                of_watches = {
                    each.span.source: each for each in error.mistakes if each.span.source in watched
                }
                if not of_watches:
                    raise
                for source, mistake in of_watches.items():
                    broken[str(watched.pop(source).name)] = mistake.message
        for name, message in broken.items():
            self._watches.pop(name)[1].fail(ReactorError(f"the {what} reloaded, and now {message}"))
        return loaded

    def _move_into(self, engine: Engine) -> None:
        former = self.engine.site
        for name in former.nodes:
            if engine.site.type_of(name) != former.type_of(name):
                self._retire(self.actor(name), former.attributes(name) | former.parents(name))
        self._clear_alarm()
        self._adopt(engine)
        for actor in self._actors.values():
            actor.kind = engine.site.schema.types[actor.kind.name]

    def resume(self, engine: Engine, changes: Sequence[Change]) -> None:
        """The resuming step after `abort`. If the changes are refused, the reactor stays down."""

        def resume(now_ms: int) -> list[Output]:
            outputs = engine.resume(now_ms, changes)
            self._refusal, self.closed, self._closing = None, False, False
            return outputs

        self.replace_engine(engine)
        self._take_step(resume, self.now_ms(), changes)
        self.start_drivers()
