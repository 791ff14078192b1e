"""Notices actions, handlers and rules that feed each other for ever through `update`.

Jobs that descend from one `update` of a job share a tally. A job whose own ancestry holds the same node and
subject has come round; from then on that pair is counted, and refused once it runs too often too quickly.
Counting by pair, and not by depth, also ends a loop that branches at each turn.
"""

from __future__ import annotations

from dataclasses import dataclass

from reactor.runtime.jobs import DRIVER, Job
from reactor.runtime.limits import LOOP_ROUNDS, LOOP_WINDOW_S

_LINKS_SHOWN = 8


@dataclass
class _Rounds:
    since_s: float
    count: int = 0


@dataclass(frozen=True)
class Trail:
    """`ancestry` maps each (node, subject) that led here to the rule that called it, the latest last."""

    ancestry: dict[tuple[str, str], str | None]
    tally: dict[tuple[str, str], _Rounds]


def trail_after(cause: Job | None) -> Trail | None:
    """The trail for the jobs that one input by `cause` sets off. A driver's readings are fresh news."""
    if cause is None or cause.name == DRIVER:
        return None
    before = cause.trail or Trail({}, {})
    key = (cause.actor.name, cause.subject)
    ancestry = dict(before.ancestry)
    ancestry.pop(key, None)
    ancestry[key] = cause.rule
    return Trail(ancestry, before.tally)


def runaway(job: Job, now_s: float) -> str | None:
    """Counts the job, and says why it must not run if it is one round too many."""
    key, trail = (job.actor.name, job.subject), job.trail
    if trail is None or (key not in trail.ancestry and key not in trail.tally):
        return None
    rounds = trail.tally.get(key)
    if rounds is None or now_s - rounds.since_s >= LOOP_WINDOW_S:
        rounds = trail.tally[key] = _Rounds(now_s)
    rounds.count += 1
    # An `else` undoes something, so a loop of `on() else off()` is cut where it leaves the device off.
    if rounds.count <= LOOP_ROUNDS * (2 if job.is_else else 1):
        return None
    keys = list(trail.ancestry)
    cycle = keys[keys.index(key) :] if key in trail.ancestry else keys
    links = [
        ".".join(link) + (f" (rule `{rule}`)" if (rule := trail.ancestry[link]) else "") for link in cycle
    ]
    shown = " -> ".join([*links[:_LINKS_SHOWN], *(["..."] if links[_LINKS_SHOWN:] else []), ".".join(key)])
    return (
        f"was not run: it came round more than {LOOP_ROUNDS} times in {LOOP_WINDOW_S:g}s, in the loop {shown}"
    )
