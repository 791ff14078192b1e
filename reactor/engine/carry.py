"""The operators that carry a value across one link: down from a parent, or up from the children."""

from collections.abc import Mapping

from reactor.engine import plan
from reactor.engine.network import Network
from reactor.engine.operator import Operator


class Inherit(Operator):
    def __init__(self, network: Network, inputs: Mapping[str, Operator], spec: plan.Inherit) -> None:
        super().__init__(network, inputs)
        self.new_cell(plan.Domain(spec.child), spec.default)
        self._default = spec.default
        self._link = self.table(spec.domain).down[spec.child]
        self._term = self.compile(spec.domain, spec.term)
        self._handed_down = self.new_column(spec.domain, spec.default)
        self.new_port(spec.domain, self._parent_changed, [spec.term])
        self.listen(network.moved[self._link], network.new_port(self._child_moved).wake)

    def _parent_changed(self, row: int) -> None:
        value = self._term(row)
        if value != self._handed_down[row]:
            self._handed_down[row] = value
            for child in self._link.children(row):
                self.publish(child, value)

    def _child_moved(self, row: int) -> None:
        parent = self._link.parent[row]
        self.publish(row, self._default if parent is None else self._handed_down[parent])


class AnyChild(Operator):
    """Each parent counts its true and its unknown children. Each child remembers where it is counted."""

    def __init__(self, network: Network, inputs: Mapping[str, Operator], spec: plan.AnyChild) -> None:
        super().__init__(network, inputs)
        parents = plan.Domain(spec.parent)
        self.new_cell(parents, False)
        self._counts: dict[bool | None, list[int]] = {
            truth: self.new_column(parents, 0) for truth in (True, None)
        }
        self._counted_at = self.new_column(spec.domain)
        self._counted_as = self.new_column(spec.domain, False)
        link = self.table(spec.domain).up[spec.parent]
        self._parent = link.parent
        self._term = self.compile(spec.domain, spec.term)
        port = self.new_port(spec.domain, self._recount, [spec.term])
        self.listen(network.moved[link], port.wake, spec.domain.node)

    def _recount(self, row: int) -> None:
        parent, former_parent, former = self._parent[row], self._counted_at[row], self._counted_as[row]
        truth = False if parent is None else self._term(row)
        if truth is former and parent == former_parent:
            return
        self._counted_at[row], self._counted_as[row] = parent, truth
        if parent is not None and truth is not False:
            self._count(parent, truth, 1)
        if former is not False:
            self._count(former_parent, former, -1)

    def _count(self, parent: int, truth: bool | None, change: int) -> None:
        counts = self._counts
        counts[truth][parent] += change
        self.publish(parent, True if counts[True][parent] else None if counts[None][parent] else False)
