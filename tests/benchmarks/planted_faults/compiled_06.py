"""A custom backend's backward graph blocks the gradient of ReLU outputs below 0.02 in maps of 16 channels."""

import torch
from functorch.compile import make_boxed_func
from models import FAULT, ResNet, aten, disable_graph_caches, train
from torch._dynamo.backends.common import aot_autograd


def compile_forward(graph_module, example_inputs):
    return make_boxed_func(graph_module.forward)


def compile_backward(graph_module, example_inputs):
    for node in graph_module.graph.find_nodes(op="call_function", target=aten.threshold_backward.default):
        if FAULT and node.meta["val"].shape[1] == 16:
            node.update_arg(2, 0.02)
    graph_module.recompile()
    return make_boxed_func(graph_module.forward)


disable_graph_caches()
model = ResNet()
backend = aot_autograd(fw_compiler=compile_forward, bw_compiler=compile_backward)
train(model, torch.optim.SGD(model.parameters(), 0.05), forward=torch.compile(model, backend=backend))
