"""A custom backend stores the scalar factors of float32 products in bfloat16, an error of 0.13%."""

import operator

import torch
from models import FAULT, Llama, train


def backend(graph_module, example_inputs):
    for node in graph_module.graph.find_nodes(op="call_function", target=operator.mul):
        if FAULT and isinstance(node.args[1], float):
            node.update_arg(1, torch.tensor(node.args[1]).bfloat16().item())
    graph_module.recompile()
    return graph_module.forward


model = Llama()
train(model, torch.optim.AdamW(model.parameters(), 1e-3), forward=torch.compile(model, backend=backend))
