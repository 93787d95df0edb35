"""The foreach norm that clipping uses reads only the first 4,096 elements of a tensor."""

import torch
from models import Tagger, faulty_kernel, train


@faulty_kernel("_foreach_norm.Scalar")
def foreach_norm(kernel, tensors, *rest, **options):
    return kernel([tensor.flatten()[:4096] for tensor in tensors], *rest, **options)


model = Tagger(torch.nn.LSTM)
train(model, torch.optim.SGD(model.parameters(), 1.0), clip=0.05)
