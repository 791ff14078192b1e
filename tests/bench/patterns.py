"""`make bench`: the episode pattern beside a hand-written state machine and ReactiveX, and its memory.

Each gives, for every day, the highest of its episodes' mean pulses.
"""

import argparse
import gc
import platform
import random
import sys
import time
from collections import namedtuple
from itertools import cycle, islice
from types import FunctionType, ModuleType

import reactivex
from reactivex import operators as ops

from reactor.qre import NO_MATCH, atom, item, iterate, split

MOST_TIMES_BY_HAND = 5
LEAST_TIMES_REACTIVEX = 2

Item = namedtuple("Item", "phase pulse")


def days(count):
    """Whole days of 1 to 8 episodes, each of 1 to 20 measurements."""
    rng, items = random.Random(4), []
    while len(items) < count:
        for _ in range(rng.randint(1, 8)):
            pulses = [Item("measure", float(rng.randint(50, 180))) for _ in range(rng.randint(1, 20))]
            items += [Item("begin", None), *pulses, Item("end", None)]
        items.append(Item("midnight", None))
    return items


def daily():
    pulses = iterate(atom(item.phase == "measure", item.pulse), "avg")
    episode = split(atom(item.phase == "begin"), pulses, atom(item.phase == "end"), lambda _, mean, __: mean)
    day = split(iterate(episode, "max"), atom(item.phase == "midnight"), lambda worst, _: worst)
    return iterate(day, "last")


def by_pattern(items):
    return list(daily().run(items))[1:]  # The first is the value of the empty stream.


def by_pattern_fed(items):
    return [value for value in map(daily().start().feed, items) if value is not NO_MATCH]


def by_hand(items):
    results, worst, total, count, inside = [], None, 0.0, 0, False
    for each in items:
        phase = each.phase
        if inside:
            if phase == "measure":
                total += each.pulse
                count += 1
            elif phase == "end":
                inside = False
                if count and (worst is None or total / count > worst):
                    worst = total / count
        elif phase == "begin":
            inside, total, count = True, 0.0, 0
        elif phase == "midnight":
            results.append(worst)
            worst = None
    return results


def by_reactivex(items):
    def cut_at(phase):
        return lambda shared: shared.pipe(
            ops.buffer(shared.pipe(ops.filter(lambda each: each.phase == phase)))
        )

    def mean_or_midnight(episode):
        pulses = [each.pulse for each in episode if each.phase == "measure"]
        midnight = [Item("midnight", None)] if episode and episode[0].phase == "midnight" else []
        return midnight + ([Item("mean", sum(pulses) / len(pulses))] if pulses else [])

    results = []
    reactivex.from_iterable(items).pipe(
        ops.publish(cut_at("end")),
        ops.flat_map(mean_or_midnight),
        ops.publish(cut_at("midnight")),
        ops.map(lambda day: [each.pulse for each in day if each.phase == "mean"]),
        ops.filter(bool),
        ops.map(max),
    ).subscribe(results.append)
    return results


def by_reactivex_scan(items):
    """The least that ReactiveX can do: the hand-written machine, inside one `scan`."""

    def step(state, each):
        worst, total, count, _ = state
        phase = each.phase
        if phase == "measure":
            return worst, total + each.pulse, count + 1, None
        if phase == "midnight":
            return None, 0.0, 0, worst
        if phase == "end" and count and (worst is None or total / count > worst):
            worst = total / count
        return worst, 0.0, 0, None

    results = []
    reactivex.from_iterable(items).pipe(
        ops.scan(step, (None, 0.0, 0, None)),
        ops.filter(lambda state: state[3] is not None),
        ops.map(lambda state: state[3]),
    ).subscribe(results.append)
    return results


def bytes_held(root):
    """The size of all that can be reached from `root`, short of modules and classes."""
    seen, waiting, total = set(), [root], 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, ModuleType | type):
            seen.add(id(each))
            total += sys.getsizeof(each)
            waiting += each.__closure__ or () if isinstance(each, FunctionType) else gc.get_referents(each)
    return total


def memory(counts):
    """What one run holds, with its automaton, at the first midnight after each number of items."""
    run, items, fed, sizes = daily().start(), cycle(days(50_000)), 0, []
    for count in counts:
        for each in islice(items, count - fed):
            run.feed(each)
        fed = count
        for each in items:
            run.feed(each)
            if each.phase == "midnight":
                break
        sizes.append(bytes_held(run))
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--long", type=int, default=10_000_000, help="items before memory is measured again")
    args = parser.parse_args()
    items = days(args.items)
    ways = {
        "by hand": by_hand,
        "pattern, run": by_pattern,
        "pattern, feed": by_pattern_fed,
        "ReactiveX, buffers": by_reactivex,
        "ReactiveX, one scan": by_reactivex_scan,
    }
    expected, best_s = by_hand(items), dict.fromkeys(ways, float("inf"))
    for _ in range(args.rounds):
        for name, way in ways.items():
            gc.collect()
            started = time.process_time()
            results = way(items)
            best_s[name] = min(best_s[name], time.process_time() - started)
            if results != expected:
                sys.exit(f"`{name}` gave other results than the hand-written machine")
    print(f"Python {platform.python_version()}, {platform.machine()}, best of {args.rounds} rounds")
    print(f"{len(items):,} items, {len(expected):,} equal results\n{'':20} {'items/s':>12} {'x by hand':>10}")
    for name, seconds in best_s.items():
        print(f"{name:20} {len(items) / seconds:>12,.0f} {seconds / best_s['by hand']:>10.1f}")
    slower = best_s["pattern, run"] / best_s["by hand"]
    faster = min(best_s["ReactiveX, buffers"], best_s["ReactiveX, one scan"]) / best_s["pattern, run"]
    early, late = memory([100_000, args.long])
    targets = {
        f"{slower:.1f} times the hand-written time, at most {MOST_TIMES_BY_HAND}": slower
        <= MOST_TIMES_BY_HAND,
        f"{faster:.1f} times the faster ReactiveX, at least {LEAST_TIMES_REACTIVEX}": faster
        >= LEAST_TIMES_REACTIVEX,
        f"{early:,} bytes after 100,000 items and {late:,} after {args.long:,}": late <= early,
    }
    for text, is_met in targets.items():
        print(f"{text}: {'met' if is_met else 'MISSED'}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
