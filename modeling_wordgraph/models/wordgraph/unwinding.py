"""The backward pass of a schedule's waves. Autograd would copy the whole table of states once for each wave."""

from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.schedule import Schedule
from modeling_wordgraph.nn.scatter import scatter_add


class Unwinding(torch.autograd.Function):
    """Ties tables that were filled without gradients to the nodes' first rows and to the weights that filled them."""

    @staticmethod
    def forward(ctx: Any, schedule: Schedule, cell: nn.RNNCellBase, tables: list[Tensor], *inputs: Tensor) -> Any:
        """`tables` are the states, the messages and what each update heard.

        `inputs` are the nodes' first states and messages, their word terms, W of equation 4, and the cell's parameters.
        """
        ctx.schedule, ctx.cell, ctx.tables = schedule, cell, tables
        ctx.save_for_backward(*inputs[3:])
        return tables[0].detach(), tables[1].detach()

    @staticmethod
    def backward(ctx: Any, to_states: Tensor, to_messages: Tensor) -> Any:
        (states, messages, heard), (from_state, from_heard, from_old, *_) = ctx.tables, ctx.saved_tensors
        to_states, to_messages, whole = to_states.clone(), to_messages.clone(), ctx.schedule.whole
        channels, olds = to_messages.view(-1, states.shape[1]), states.index_select(0, whole.previous)
        to_gates = states.new_empty(2, len(olds), len(from_old))  # from what was heard, and from the old state
        for wave in reversed(ctx.schedule.waves):
            own = slice(wave.rows.start - whole.rows.start, wave.rows.stop - whole.rows.start)
            to_sent = torch.ops.aten.tanh_backward(
                to_messages[wave.rows], messages[wave.rows], grad_input=to_messages[wave.rows]
            )
            to_new = to_states[wave.rows].addmm(to_sent, from_state)
            to_old = _through_cell(ctx.cell, heard[own], olds[own], states[wave.rows], to_new, to_gates[:, own])
            scatter_add(to_states, to_old.addmm_(to_gates[1, own], from_old), wave.previous)
            scatter_add(channels, (to_gates[0, own] @ from_heard).index_select(0, wave.receivers), wave.channels)

        nodes, to_sent = whole.rows.start, to_messages[whole.rows]
        to_terms = scatter_add(torch.zeros_like(messages[:nodes]), to_sent, whole.nodes)
        to_cell = to_gates[0].T @ heard, to_gates[1].T @ olds, *to_gates.sum(1)
        return (
            None,
            None,
            None,
            to_states[:nodes],
            to_messages[:nodes],
            to_terms,
            to_sent.T @ states[whole.rows],
            *to_cell,
        )


def _through_cell(cell: Any, heard: Tensor, old: Tensor, new: Tensor, to_new: Tensor, to_gates: Tensor) -> Tensor:
    """Fills in `to_gates`, and returns the gradient that reaches the old state past them."""
    if isinstance(cell, nn.RNNCell):
        to_gates[:] = torch.ops.aten.tanh_backward(to_new, new)
        return torch.zeros_like(old)
    # h' = (1 - z) n + z h, where n = tanh(A_n m + r B_n h), and r and z are sigmoids of A m + B h.
    size = old.shape[1]
    incoming, kept = (
        torch.addmm(cell.bias_ih, heard, cell.weight_ih.T),
        torch.addmm(cell.bias_hh, old, cell.weight_hh.T),
    )
    gates = (incoming[:, : 2 * size] + kept[:, : 2 * size]).sigmoid_()
    (reset, update), kept = gates.chunk(2, 1), kept[:, 2 * size :]
    fresh, to_old = incoming[:, 2 * size :].addcmul(reset, kept).tanh_(), to_new * update
    to_fresh = torch.ops.aten.tanh_backward(to_new - to_old, fresh)
    to_sigmoids = torch.cat([to_fresh * kept, to_new * (old - fresh)], 1)
    to_gates[:, :, : 2 * size] = torch.ops.aten.sigmoid_backward(to_sigmoids, gates)
    to_gates[0, :, 2 * size :], to_gates[1, :, 2 * size :] = to_fresh, to_fresh * reset
    return to_old
