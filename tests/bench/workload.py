"""The four-rule workload: its site, its seeded readings, and the floor that it is measured against.

Meter m hangs under breaker m // 5, and breaker b under room b // 2. Meters start at power 1. Every reading
changes its meter's value, and each meter reports about every 10 s.
"""

import heapq
import random

CAPACITY, HIGH, HOLD_MS, START = 2000, 1800, 60_000, 1
BANDS = [(0, 0), (1, HIGH), (HIGH + 1, CAPACITY), (CAPACITY + 1, 2600)]

RULES = """
over    = powermeter{power > capacity}
near    = powermeter{(power > 0.9 * capacity, 60s)}
tripped = powermeter{power > capacity; power = 0}
load    = breaker:powermeter.sum(power)
"""


def model_text(meters):
    lines = [
        '[contexts]\npower = ["room/breaker/powermeter"]',
        "[types.powermeter.attributes]",
        f'power = {{ type = "number", default = {START} }}',
        f'capacity = {{ type = "number", default = {CAPACITY} }}',
        "[nodes.room]",
        *(f"r{room} = {{}}" for room in range(meters // 10)),
        "[nodes.breaker]",
        *(f'b{breaker} = {{ room = "r{breaker // 2}" }}' for breaker in range(meters // 5)),
        "[nodes.powermeter]",
        *(f'pm{meter} = {{ breaker = "b{meter // 5}" }}' for meter in range(meters)),
    ]
    return "\n".join(lines)


def stream(meters, readings, seed=1):
    """(time in whole milliseconds, meter, power) for each reading."""
    rng, band, last, events = random.Random(seed), [1] * meters, [START] * meters, []
    for index in range(readings):
        meter = rng.randrange(meters)
        power = last[meter]
        while power == last[meter]:
            if band[meter] == 0 or rng.random() > 0.8:
                band[meter] = rng.choices(range(4), (10, 80, 6, 4))[0]
            power = rng.randint(*BANDS[band[meter]])
        last[meter] = power
        events.append(((index + 1) * 10_007 // meters, meter, power))
    return events


def floor(events, meters, rules="1234"):
    """A bare loop with no unknown values, checks or output records.

    Returns how many nodes entered each of the first three rules and how many sums the fourth reported,
    and the total of those sums.
    """
    w1, w2, w3, w4 = (r in rules for r in "1234")
    power, due, armed = [START] * meters, [None] * meters, [False] * meters
    total, heap, alerts, sums = [5 * START] * (meters // 5), [], [[], [], []], []
    for t, m, p in events:
        old = power[m]
        power[m] = p
        if w1 and p > CAPACITY >= old:
            alerts[0].append(m)
        if w2:
            while heap and heap[0][0] <= t:
                d, k = heapq.heappop(heap)
                if due[k] == d:
                    alerts[1].append(k)
            if p <= HIGH:
                due[m] = None
            elif old <= HIGH:
                due[m] = t + HOLD_MS
                heapq.heappush(heap, (t + HOLD_MS, m))
        if w3:
            if p > CAPACITY:
                armed[m] = True
            elif p == 0 and armed[m]:
                armed[m] = False
                alerts[2].append(m)
        if w4:
            total[m // 5] += p - old
            sums.append(total[m // 5])
    return [*map(len, alerts), len(sums)], sum(sums)
