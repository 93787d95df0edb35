"""When a custom backend recompiles for a new length, its mean still divides by the first length."""

import torch
from models import FAULT, Encoder

lengths = []


def stale_mean(x, dim):
    return x.sum(dim) / lengths[0]


def backend(graph_module, example_inputs):
    for node in graph_module.graph.find_nodes(op="call_method", target="mean"):
        lengths.append(node.args[0].meta["example_value"].shape[1])
        if FAULT and len(lengths) > 1:
            with graph_module.graph.inserting_before(node):
                node.replace_all_uses_with(graph_module.graph.call_function(stale_mean, node.args))
            graph_module.graph.erase_node(node)
    graph_module.recompile()
    return graph_module.forward


model = Encoder().eval()


@torch.compile(backend=backend, dynamic=False)
def classify(tokens):
    return model(tokens).log_softmax(-1)


with torch.no_grad():
    for length in (14, 15):
        results = classify(*model.batch(length)[0])
        print(results)
