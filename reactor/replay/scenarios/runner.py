"""Plays a scenario and judges it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

from reactor.base.errors import InputError, LoadError, Mistake, ReactorError, Source, mistake_at
from reactor.base.files import read_source
from reactor.language.rules import RuleText, read_rules
from reactor.replay.scenarios.actors import ActorPlayer
from reactor.replay.scenarios.compare import Difference, Mismatch, compare
from reactor.replay.scenarios.parser import parse_scenario
from reactor.replay.scenarios.players import EnginePlayer, Happened, Player
from reactor.replay.scenarios.reports import Report
from reactor.replay.scenarios.script import Moment, Scenario, Written
from reactor.replay.scenarios.words import NotFinite
from reactor.runtime.discovery import find_actuators, load_actuators, with_actuators
from reactor.runtime.node import Node
from reactor.runtime.simulation import Simulation
from reactor.site.changes import Add, Change, Remove, Write
from reactor.site.model import read_model
from reactor.site.tree import Site

DEFAULT_START = datetime(2026, 1, 5)
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Note:
    line: int
    offset_ms: int
    report: Report


@dataclass
class Result:
    """`error` is what kept the scenario from being read, loaded or played to its end."""

    path: Path
    scenario: Scenario | None = None
    differences: list[Difference] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    error: ReactorError | None = None

    @property
    def passed(self) -> bool:
        return self.error is None and not self.differences


def run_scenario(path: Path, source: Source | None = None) -> Result:
    """Runs the file at `path`, or `source` as if it stood there. A fault in it is part of the result."""
    result = Result(path)
    try:
        result.scenario = scenario = parse_scenario(source or read_source(path))
        with ExitStack() as stack:
            _play(scenario, path.parent, result, stack)
    except ReactorError as error:
        result.error = error
    return result


def _play(scenario: Scenario, folder: Path, result: Result, stack: ExitStack) -> None:
    try:
        player, start_ms, happened = _load(scenario, folder, stack)
    except _ScenarioFault as fault:
        raise fault.error from None
    except ReactorError as error:
        _expect_failure(scenario, error)
        return
    if scenario.errors:
        raise mistake_at(scenario.errors[0].span, "loading should fail with this, but it succeeded")
    before = scenario.moments[0]
    _judge(before, before, happened, start_ms, result)
    for moment in scenario.moments[1:]:
        try:
            happened = _step(player, moment, start_ms + moment.offset_ms, resuming=before.verb == "down")
        except LoadError:
            raise
        except ReactorError as error:
            raise mistake_at(moment.span, str(error)) from None
        _judge(before, moment, happened, start_ms, result)
        before = moment


class _ScenarioFault(Exception):
    """A mistake in the scenario's own header, which no `error` line can ask for."""

    def __init__(self, error: LoadError) -> None:
        self.error = error


def _load(scenario: Scenario, folder: Path, stack: ExitStack) -> tuple[Player, int, Happened]:
    with _reading(folder, scenario.model) as model_path:
        model = read_model(model_path)
    start_ms = _start_ms(scenario.start, model.schema.timezone)
    rules: list[RuleText] = []
    for entry in scenario.rules:
        if isinstance(entry, RuleText):
            rules.append(entry)
        else:
            with _reading(folder, entry) as path:
                rules += read_rules(path)
    player: Player
    if scenario.actuators is None:
        player = EnginePlayer(with_actuators(model, find_actuators(model_path)), start_ms)
    else:
        classes = _actuators(scenario.actuators, folder, model_path)
        player = ActorPlayer(stack.enter_context(Simulation(model, start_ms, classes)))
    try:
        _arrange(player, scenario.moments[0])
    except LoadError as error:
        raise _ScenarioFault(error) from None
    return player, start_ms, player.load(start_ms, rules)


def _actuators(line: Written[str], folder: Path, model_path: Path) -> list[type[Node]]:
    if line.value:
        with _reading(folder, line) as path:
            classes = load_actuators(path)
    else:
        classes = find_actuators(model_path)
    if not classes:
        where = (
            "here" if line.value else "in an `actuators` folder beside the model file or beside its folder"
        )
        raise _ScenarioFault(mistake_at(line.span, f"there is no subclass of `Node` {where}"))
    return classes


def _arrange(player: Player, moment: Moment) -> None:
    for arrangement in moment.arrangements:
        try:
            player.arrange(arrangement)
        except InputError as error:
            raise mistake_at(arrangement.span, str(error)) from None


@contextmanager
def _reading(folder: Path, name: Written[str]) -> Iterator[Path]:
    """Blames a file that is missing, or is no text, on the line that names it."""
    path = folder / name.value
    try:
        yield path
    except LoadError:
        raise
    except ReactorError as error:
        reason = re.sub(rf"^{re.escape(str(path))}(?::(\d+))?:", _this_file, str(error))
        where = "" if os.path.lexists(path) else "; a path counts from the scenario's own folder"
        raise mistake_at(name.span, reason + where) from None


def _this_file(place: re.Match[str]) -> str:
    return f"line {place[1]} of this file" if place[1] else "this file"


def _start_ms(start: Written[datetime] | None, zone: ZoneInfo) -> int:
    when = DEFAULT_START if start is None else start.value
    zoned = when if when.tzinfo else when.replace(tzinfo=zone)
    if start is not None:
        if not 1900 <= when.year <= 9000:
            raise _ScenarioFault(mistake_at(start.span, "the start must lie in the years 1900 to 9000"))
        if zoned.astimezone(UTC).astimezone(zoned.tzinfo) != zoned:
            message = f"the clocks in {zone.key} skip this time; start before or after the gap"
            raise _ScenarioFault(mistake_at(start.span, message))
    return (zoned - _EPOCH) // timedelta(milliseconds=1)


def _expect_failure(scenario: Scenario, error: ReactorError) -> None:
    """Only messages count: the excerpt under one repeats the rule, and would match any word of it."""
    if not scenario.errors:
        raise error
    mistakes = error.mistakes if isinstance(error, LoadError) else [Mistake(scenario.model.span, str(error))]
    absent = [
        Mistake(text.span, "loading failed, but no message contains this")
        for text in scenario.errors
        if not any(text.value in mistake.message for mistake in mistakes)
    ]
    if absent:
        raise LoadError(absent + mistakes)


def _step(player: Player, moment: Moment, now_ms: int, *, resuming: bool) -> Happened:
    happened = [] if resuming else player.advance(now_ms)
    _arrange(player, moment)
    changes = _typed(player.site, moment.changes)
    if resuming:
        happened += player.resume(now_ms, changes)
    elif changes:
        happened += player.apply(now_ms, changes)
    if moment.verb == "restart":
        happened += player.restart()
    elif moment.verb == "down":
        happened += player.down()
    return happened


def _typed(site: Site, changes: Sequence[Change]) -> list[Change]:
    """Settles whether each bare `NaN` or `inf` is a number or text, which depends on where it is written."""
    added: dict[str, str] = {}
    typed: list[Change] = []
    for change in changes:
        if isinstance(change, Remove):
            typed.append(change)
            continue
        if isinstance(change, Add):
            added[change.node] = change.type
        kind = site.schema.types.get(added.get(change.node) or site.type_of(change.node) or "")
        values = dict(change.values)
        for key, value in change.values.items():
            if isinstance(value, NotFinite):
                is_number = kind is not None and kind.kind_of(key) in ("number", "bool", "clock")
                values[key] = float(value) if is_number else str(value)
        typed.append(
            Add(change.node, change.type, values) if isinstance(change, Add) else Write(change.node, values)
        )
    return typed


def _judge(before: Moment, moment: Moment, happened: Happened, start_ms: int, result: Result) -> None:
    """`happened` covers the time since `before`. What precedes `moment` has no line to stand under."""
    now: list[Report] = []
    for offset_ms, group in groupby(happened, key=lambda timed: timed[0] - start_ms):
        reports = [report for _, report in group]
        if offset_ms in (moment.offset_ms, before.offset_ms):
            now += reports
            continue
        result.notes += [Note(before.line, offset_ms, one) for one in reports if one.kind == "problem"]
        if unlisted := [Mismatch(None, one, before.last_line) for one in reports if one.kind != "problem"]:
            result.differences.append(Difference(before, offset_ms, unlisted))
    mismatches, problems = compare(moment, now)
    result.notes += [Note(moment.line, moment.offset_ms, problem) for problem in problems]
    if mismatches:
        result.differences.append(Difference(moment, moment.offset_ms, mismatches))
