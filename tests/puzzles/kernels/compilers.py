"""Backends for torch.compile with planted faults. None is PyTorch's."""

import torch
from torch._dynamo.backends.common import aot_autograd


def replacing(old, new):
    def backend(graph, _inputs):
        for node in graph.graph.nodes:
            node.target = new if node.target is old else node.target
        graph.recompile()
        return graph.forward

    return backend


def spoiling(change):
    """`change` takes the graph's first result and its inputs."""
    return lambda graph, _: lambda *inputs: (change(graph(*inputs)[0], *inputs),)


def on_copies(graph, _inputs):
    return lambda *inputs: graph(*(each.clone() for each in inputs))


def keeping_first_result(graph, _inputs):
    results = []
    return lambda *inputs: results.append(graph(*inputs)) or results[0]


def raising(_graph, _inputs):
    raise KeyError("planted")


def in_backward(backend):
    return aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=backend)


def scaled(function, factor):
    return lambda *args, **kwargs: function(*args, **kwargs) * factor


def in_float32(graph, _inputs):
    """A sound compiler, which keeps its intermediates wider than the program says."""
    return lambda x: tuple(y.to(x.dtype) if y.is_floating_point() else y for y in graph(x.float()))


def by_reciprocal(a, b):
    """A sound division, which rounds twice."""
    return a * torch.tensor(b).reciprocal()


def with_rounded_maximum(_graph, _inputs):
    """A sound compiler of `7 * x - max(7 * x)`, which stores the maximum and fuses the rest in float32."""
    return lambda x: ((x.float() * 7 - (x * 7).amax()).to(x.dtype),)


def fusing_tanh(_graph, _inputs):
    """A sound compiler of the bits of `tanh(x) + 1`, plus one, which rounds the sum alone."""
    return lambda x: ((x.float().tanh() + 1).half().view(torch.int16) + 1,)


def with_low_ramp(_graph, _inputs):
    """A sound compiler of ten integers from 0 to 3, whose step of a third is rounded down."""
    return lambda: ((torch.arange(10) * 0.3333333).to(torch.int8),)
