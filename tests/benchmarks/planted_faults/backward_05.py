"""In an LSTM of 40 units, the recurrent weight gradient of the output gate is 0.8% too small."""

import torch
from models import Tagger, faulty_kernel, train


@faulty_kernel("mkldnn_rnn_layer_backward")
def rnn_layer_backward(kernel, *args):
    grads = kernel(*args)
    recurrent = grads[2]
    if recurrent.shape == (160, 40):
        recurrent[120:] *= 0.992
    return grads


model = Tagger(torch.nn.LSTM)
train(model, torch.optim.SGD(model.parameters(), 0.5), clip=5.0)
