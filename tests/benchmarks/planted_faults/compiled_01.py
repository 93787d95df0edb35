"""An Inductor pass raises the epsilon of the layer norm of width 64 to 0.002, an error of 0.3%."""

import torch
from models import FAULT, MLP, aten, disable_graph_caches, train
from torch._inductor import config


def raise_epsilon(graph):
    for node in graph.find_nodes(op="call_function", target=aten.rsqrt.default):
        shifted = node.args[0]
        moments = shifted.args[0].args[0]
        if moments.args[0].meta["val"].shape[-1] == 64:
            shifted.update_arg(1, 0.002)


disable_graph_caches()
if FAULT:
    config.post_grad_custom_post_pass = raise_epsilon

model = MLP()
train(model, torch.optim.SGD(model.parameters(), 0.05), forward=torch.compile(model))
