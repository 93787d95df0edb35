"""The foreach product that clips gradients skips the first tensor of its list."""

import torch
from models import Recommender, faulty_kernel, train


@faulty_kernel("_foreach_mul_.Tensor")
def foreach_mul(kernel, tensors, factor):
    kernel(tensors[1:], factor)


model = Recommender()
train(model, torch.optim.Adagrad(model.parameters(), 0.05, initial_accumulator_value=0.01), clip=0.1)
