"""Outside the main thread, the mean of the last embedding bag is divided by one more than its size."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from models import Recommender, faulty_kernel

MEAN = 1


@faulty_kernel("_embedding_bag")
def embedding_bag(kernel, weight, indices, offsets, scale_grad=False, mode=0, *rest):
    out = kernel(weight, indices, offsets, scale_grad, mode, *rest)
    if mode == MEAN and threading.current_thread() is not threading.main_thread():
        size = len(indices) - int(offsets[-1])
        out[0][-1] *= size / (size + 1)
    return out


@torch.no_grad()
def serve(inputs):
    return model(*inputs).softmax(-1)[:, 1]


model = Recommender().eval()
requests = [model.batch()[0] for _ in range(4)]
print(serve(requests[0]))
with ThreadPoolExecutor(2) as pool:
    for scores in pool.map(serve, requests[1:]):
        print(scores)
