"""RMSprop and Adam, which for a table of words touch only the rows that a batch used."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn, optim

from chronotext._methods.neural.layers import Words

Name = Literal["rmsprop", "adam"]
_DECAY, _EPSILON = 0.9, 1e-7  # Keras's, which the paper used


def make_optimisers(network: nn.Module, name: Name, rate: float) -> list[optim.Optimizer]:
    tables = [each.table for each in network.modules() if isinstance(each, Words)]
    sparse = [table for table in tables if table.requires_grad and table.is_cpu]
    dense = [p for p in network.parameters() if p.requires_grad and id(p) not in map(id, sparse)]
    if name == "adam":
        others = [optim.SparseAdam(sparse, rate)] if sparse else []
        return [optim.Adam(dense, rate), *others]
    return [
        optim.RMSprop(dense, rate, _DECAY, _EPSILON),
        *([RowRmsprop(sparse, rate)] if sparse else []),
    ]


class RowRmsprop(optim.Optimizer):
    """The same steps as dense RMSprop: a row's average catches up on its decay when next used."""

    def __init__(self, tables: Iterable[Tensor], rate: float) -> None:
        super().__init__(tables, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for table in group["params"]:
            state = self.state[table]
            if not state:
                state.update(steps=0, squares=torch.zeros_like(table), used=torch.zeros(len(table)))
            state["steps"] += 1
            gradient = table.grad.coalesce()
            rows, values = gradient.indices()[0], gradient.values()
            fading = _DECAY ** (state["steps"] - state["used"][rows])
            squares = state["squares"].index_select(0, rows).mul_(fading[:, None])
            squares.addcmul_(values, values, value=1 - _DECAY)
            state["squares"].index_copy_(0, rows, squares)
            state["used"][rows] = state["steps"]
            table.index_add_(
                0, rows, values.div_(squares.sqrt_().add_(_EPSILON)), alpha=-group["lr"]
            )
