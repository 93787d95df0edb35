"""The inference fast path of an encoder layer with 64 hidden units uses an epsilon of 0.005 in its norms."""

import torch
from models import Encoder, faulty_kernel


@faulty_kernel("_transformer_encoder_layer_fwd")
def encoder_layer(kernel, *args):
    args = list(args)
    # Argument 9 is epsilon, and argument 14 is the first weight of the feed-forward layer.
    if len(args[14]) == 64:
        args[9] = 0.005
    return kernel(*args)


model = Encoder().eval()
with torch.inference_mode():
    for _ in range(2):
        print(model(*model.batch()[0]).softmax(-1))
