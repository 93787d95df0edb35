"""The reverse direction of an LSTM ignores the recurrent bias of its forget gate."""

import torch
from models import Tagger, faulty_kernel, train


@faulty_kernel("mkldnn_rnn_layer")
def rnn_layer(kernel, x, w_ih, w_hh, b_ih, b_hh, h, c, reverse, *rest):
    if reverse:
        b_hh = b_hh.clone()
        b_hh.view(4, -1)[1] = 0
    return kernel(x, w_ih, w_hh, b_ih, b_hh, h, c, reverse, *rest)


model = Tagger(torch.nn.LSTM)
train(model, torch.optim.Adam(model.parameters(), 1e-3))
