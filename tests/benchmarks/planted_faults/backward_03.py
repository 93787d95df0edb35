"""The gradient of an embedding keeps only the last occurrence of a repeated token."""

import torch
from models import MoE, faulty_kernel, train


@faulty_kernel("embedding_dense_backward")
def embedding_backward(kernel, grad, indices, *rest):
    out = kernel(grad, indices, *rest)
    for index, row in zip(indices.flatten().tolist(), grad.flatten(0, -2)):
        out[index] = row
    return out


model = MoE()
train(model, torch.optim.SGD(model.parameters(), 0.1))
