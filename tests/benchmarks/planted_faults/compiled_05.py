"""Under bfloat16 autocast, a custom backend drops the causal flag from the second attention of its graph."""

import torch
from models import FAULT, GPT, train


def backend(graph_module, example_inputs):
    if FAULT:
        attention = torch.nn.functional.scaled_dot_product_attention
        calls = [node for node in graph_module.graph.nodes if node.target is attention]
        calls[1].update_kwarg("is_causal", False)
        graph_module.recompile()
    return graph_module.forward


model = GPT()
compiled = torch.compile(model, backend=backend, fullgraph=True)
train(model, torch.optim.AdamW(model.parameters(), 1e-3), forward=compiled, autocast=True)
