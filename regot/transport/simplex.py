"""The network simplex method on integer costs and masses, started from a guess at the potentials.

Every node begins on an artificial arc to a root, priced so that it has its guessed potential. A
good guess leaves only local pivots on small subtrees. The tree holds the costs of its own arcs, so
the candidate arcs may change freely between calls.
"""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import kernel

BLOCK = 96  # Arcs searched for each pivot: more find better pivots, and cost more.
TOLERANCE = 16  # A reduced cost above minus this is rounding.
VISITS_PER_CALL = 1 << 28  # A pivot may visit every node; this bounds a call, for Ctrl-C.
UNLIMITED = 1 << 60


class Arcs(NamedTuple):
    tails: np.ndarray  # uint32
    heads: np.ndarray  # uint32
    costs: np.ndarray  # int64


class SpanningTree:
    """A strongly feasible spanning tree: an arc with no flow points to the root, so none cycles.

    Each node holds the arc to its parent: its flow, its price, and whether it points `up`. An arc's
    reduced cost is cost + potential[tail] − potential[head].
    """

    def __init__(self, supply: np.ndarray, guess: np.ndarray) -> None:
        self.root = root = len(supply)
        nodes = np.arange(root + 1, dtype=np.uint32)
        self.parent = np.full_like(nodes, root)
        self.depth = (nodes < root).astype(np.uint32)
        self.after, self.before = nodes + 1, nodes - 1  # A ring, in depth-first order.
        self.after[root], self.before[0] = 0, root
        supply, self.potential = np.append(supply, 0), np.append(guess, 0)
        self.up, self.flow = supply >= 0, np.abs(supply)
        self.price = np.where(self.up, -self.potential, self.potential)

    def stranded(self) -> np.ndarray:
        """The nodes whose artificial arc still carries mass."""
        return np.flatnonzero((self.parent == self.root) & (self.flow > 0))

    def penalise(self, nodes: np.ndarray, penalty: int) -> None:
        """Raise the price of these nodes' artificial arcs, so that their mass looks further."""
        self.price[nodes] = np.minimum(self.price[nodes] + penalty, UNLIMITED)
        _set_potentials(self.parent, self.after, self.up, self.price, self.potential)

    def add_stranded_mass(self, nodes: np.ndarray, mass: int) -> None:
        """Change the flow on these nodes' artificial arcs. An arc turns round rather than owe."""
        flow, was_up = self.flow[nodes] + mass, self.up[nodes]
        up = np.where(was_up, flow >= 0, flow <= 0)
        self.flow[nodes], self.up[nodes] = np.abs(flow), up
        self.price[nodes] *= np.where(up == was_up, 1, -1)

    def can_improve(self, arcs: Arcs) -> bool:
        rise = self.potential.take(arcs.heads) - self.potential.take(arcs.tails)
        return bool((rise - arcs.costs).max() > TOLERANCE)

    def optimise(self, arcs: Arcs) -> None:
        """Pivot until none of `arcs` lowers the cost."""
        cursor = 0
        while cursor >= 0:
            cursor = _pivot(
                self.parent, self.depth, self.after, self.before, self.up, self.flow, self.price,
                self.potential, *arcs, cursor, VISITS_PER_CALL // self.root,
            )  # fmt: skip

    def flows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tail, head and flow of each arc that carries mass."""
        nodes = np.flatnonzero(self.flow)
        parents, up = self.parent[nodes], self.up[nodes]
        return np.where(up, nodes, parents), np.where(up, parents, nodes), self.flow[nodes]


@kernel
def _set_potentials(
    parent: np.ndarray, after: np.ndarray, up: np.ndarray, price: np.ndarray, potential: np.ndarray
) -> None:
    root = len(parent) - 1
    node = after[root]
    while node != root:
        potential[node] = potential[parent[node]] + (-price[node] if up[node] else price[node])
        node = after[node]


@kernel
def _pivot(
    parent: np.ndarray,
    depth: np.ndarray,
    after: np.ndarray,
    before: np.ndarray,
    up: np.ndarray,
    flow: np.ndarray,
    price: np.ndarray,
    potential: np.ndarray,
    tails: np.ndarray,
    heads: np.ndarray,
    costs: np.ndarray,
    cursor: int,
    pivots: int,
) -> int:
    """Make at most `pivots` pivots. Returns the arc to resume from, or −1 at the optimum."""
    for _ in range(pivots):
        # The entering arc is the best of the next block that has any.
        gain, arc, searched = -TOLERANCE, -1, 0
        while arc < 0:
            if searched >= len(costs):
                return -1
            stop = cursor + BLOCK if cursor + BLOCK < len(costs) else len(costs)
            for k in range(np.uint64(cursor), np.uint64(stop)):
                reduced = costs[k] + potential[tails[k]] - potential[heads[k]]
                if reduced < gain:
                    gain, arc = reduced, np.int64(k)  # type: ignore[assignment]
            searched += stop - cursor
            cursor = stop if stop < len(costs) else 0

        # Climb from both ends to the apex of the cycle. Of the arcs that empty first, the one to
        # leave is the last on the way from the apex through the entering arc.
        tail = left = tail_block = tails[arc]
        head = apex = head_block = heads[arc]
        tail_room, head_room = UNLIMITED, UNLIMITED
        while left != apex:
            if depth[left] > depth[apex]:
                room = flow[left] if up[left] else UNLIMITED
                if room < tail_room:
                    tail_room, tail_block = room, left
                left = parent[left]
            else:
                room = UNLIMITED if up[apex] else flow[apex]
                if room <= head_room:
                    head_room, head_block = room, apex
                apex = parent[apex]
        rises = tail_room < head_room
        if rises:
            amount, cut, first, hook, shift = tail_room, tail_block, tail, head, -gain
        else:
            amount, cut, first, hook, shift = head_room, head_block, head, tail, gain
        if amount:
            while tail != apex:
                flow[tail] += -amount if up[tail] else amount
                tail = parent[tail]
            while head != apex:
                flow[head] += amount if up[head] else -amount
                head = parent[head]

        # Hang the subtree of `cut` from `hook`, by `first`. The path from `first` to `cut` turns
        # over; each node on it is followed by what it had before, then after, its child there.
        node, above, last = first, hook, first
        cost, rest, gap = costs[arc], after[first], before[cut]
        while True:
            level = depth[node]
            descent = depth[above] + 1 - level
            depth[node] += descent
            potential[node] += shift
            if node != first:
                after[last], before[node], last = node, last, node
                while after[last] != above:
                    last = after[last]
                    depth[last] += descent
                    potential[last] += shift
            after[last], before[rest] = rest, last
            while depth[rest] > level:
                depth[rest] += descent
                potential[rest] += shift
                last, rest = rest, after[rest]
            flow[node], amount = amount, flow[node]
            price[node], cost = cost, price[node]
            up[node], rises = rises, not up[node]
            old_parent, parent[node] = parent[node], above
            if node == cut:
                break
            node, above = old_parent, node
        after[gap], before[rest] = rest, gap
        after[last], before[after[hook]] = after[hook], last
        after[hook], before[first] = first, hook
    return cursor
