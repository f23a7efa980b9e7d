"""The WordGraph paper, literally: one tree, one node and one message at a time."""

from collections import deque

import torch

from modeling_wordgraph.syntax.trees import dependents

STOP, LC, RC = range(3)


class OneTree:
    def __init__(self, network, words, heads):
        self.network, self.words, self.heads = network, words, heads
        self.h, self.x = {}, {}  # by position, for the nodes inserted so far

    def incoming(self, v, nodes):
        """Equation 1: (u, type) for each edge into v. An order edge and a dependency edge both send."""
        row = sorted(nodes)
        place = row.index(v)
        edges = [(row[place - 1], 0)] * (place > 0)
        edges += [(u, 1) for u in row[place + 1 : place + 2]]
        edges += [(u, 2) for u in row if self.heads[v - 1] == u]
        return edges + [(u, 3) for u in row if self.heads[u - 1] == v and self.network.types == 4]

    def message(self, u, kind):
        """Equation 4."""
        network = self.network
        rows = slice(kind * network.size, (kind + 1) * network.size)
        return torch.tanh(
            network.from_state.weight[rows] @ self.h[u]
            + network.from_word.weight[rows] @ self.x[u]
            + network.from_word.bias[rows]
        )

    def updated(self, v, state):
        """Equation 5."""
        total = sum((self.message(u, kind) for u, kind in self.incoming(v, {*self.h, v})), torch.zeros_like(state))
        return self.network.cell(total, state)

    def insert(self, v, is_gold):
        """Lines 11 to 14. Returns the word's loss."""
        network = self.network
        state = self.updated(v, network.root.weight.new_zeros(network.size)) if self.h else network.root.weight[0]
        logits = network.output(state)  # equation 7
        self.x[v] = network.embedding.weight[self.words[v - 1] if is_gold else logits[2:].argmax() + 2]
        self.h[v] = network.initial(self.x[v])
        reached, frontier = {v}, {v}
        while frontier := {
            w for w in self.h.keys() - reached if any(u in frontier for u, _ in self.incoming(w, self.h))
        }:
            self.h |= {w: self.updated(w, self.h[w]) for w in frontier}
            reached |= frontier
        return -logits.log_softmax(0)[self.words[v - 1]]

    def act(self, u, action, after_right):
        """Equation 6."""
        logits = self.network.action(self.h[u])
        return -(logits[action] - logits[[STOP, RC] if after_right else [STOP, LC, RC]].logsumexp(0))

    def loss(self, is_gold=True, final_round=True):
        """Algorithm 1 on the gold tree, and equation 8."""
        children = dependents(self.heads)
        queue = deque(children[0])
        loss = self.insert(queue[0], is_gold)
        while queue:
            u, after_right = queue.popleft(), False
            for v in children[u]:
                loss = loss + self.act(u, LC if v < u else RC, after_right) + self.insert(v, is_gold)
                after_right = v > u
                queue.append(v)
            if len(children[u]) < self.network.max_children:
                loss = loss + self.act(u, STOP, after_right)
        for v in self.h if final_round else ():
            loss = loss - self.network.output(self.updated(v, self.h[v])).log_softmax(0)[self.words[v - 1]]
        return loss
