"""The foreach kernel that applies Adam's update takes a step 0.6% too long for matrices of 40 by 32."""

import torch
from models import MoE, faulty_kernel, train


@faulty_kernel("_foreach_addcdiv_.ScalarList")
def addcdiv(kernel, weights, numerators, denominators, scalars):
    scalars = [1.006 * s if weight.shape == (40, 32) else s for weight, s in zip(weights, scalars)]
    kernel(weights, numerators, denominators, scalars)


model = MoE()
train(model, torch.optim.Adam(model.parameters(), 3e-3, foreach=True))
