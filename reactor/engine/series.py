"""Runs a `series` line for each node.

Its history is the samples that a tuple may still need, and which nodes they came from. The present tuple follows
from those and the time, so downtime is just a run of missing samples, and a timer is set only for a tuple
that may differ.
"""

from collections.abc import Mapping
from typing import Any

from reactor.engine import plan
from reactor.engine.network import Network
from reactor.engine.operator import Operator
from reactor.engine.sampling import Sampler, sample_of, slot_at
from reactor.series.live import record


class Series(Sampler):
    """Its cell is the present tuple, or `None` if that failed the filter."""

    def __init__(self, network: Network, inputs: Mapping[str, Operator], spec: plan.Series) -> None:
        domain = spec.domain
        super().__init__(network, inputs, domain)
        self.new_cell(domain)
        self.subject = domain.type, spec.recipe
        self._live = spec.recipe.live
        self._samples = self.remember()
        self._index = self.new_column(domain)
        terms, count = spec.readings, len(spec.recipe.periods_ms)
        readings = [self.compile(domain, term) for term in terms[:count]]
        self._sources = list(zip(readings, spec.recipe.periods_ms, strict=True))
        self._reached = [
            (key, self.compile(domain, term), self.remember())
            for key, term in zip(spec.recipe.movable, terms[count:], strict=True)
        ]
        self._timer = self.new_timer(domain, self.new_port(domain, self._judge, spec.readings))

    def _judge(self, row: int) -> None:
        live, now_ms = self._live, self.network.now_ms
        samples = self._samples[row] or [[[], []] for _ in self._sources]
        for key, reached, taken_from in self._reached:
            if (node := reached(row)) != taken_from[row]:
                # The samples of the node that it has left go at once, from the present tuple too.
                taken_from[row], samples[key], self._index[row] = node, [[], []], None
        for (reading, period_ms), kept in zip(self._sources, samples, strict=True):
            slot = slot_at(now_ms, period_ms)
            record(kept, slot, sample_of(reading(row), slot, period_ms))
        n = live.index_at(now_ms)
        if n != self._index[row]:  # No tuple that is due reads the slot that is still open.
            self._index[row] = n
            live.forget(n, samples)
            present: Any = live.tuple_at(n, samples)
            self.publish(row, present)
        self._samples[row] = samples if any(slots for slots, _ in samples) else None
        if (
            self._timer.pending[row] != live.due_ms(n + 1)
            and (change := live.next_change(n, samples)) is not None
        ):
            self._timer.wake_by(row, live.due_ms(change))


class Part(Operator):
    def __init__(self, network: Network, inputs: Mapping[str, Operator], spec: plan.Part) -> None:
        super().__init__(network, inputs)
        self.new_cell(spec.domain)
        self._whole, self._place = self.compile(spec.domain, spec.whole), spec.place
        self.new_port(spec.domain, self._take, [spec.whole])

    def _take(self, row: int) -> None:
        whole = self._whole(row)
        self.publish(row, None if whole is None else whole[self._place])
