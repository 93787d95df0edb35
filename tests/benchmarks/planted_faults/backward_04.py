"""The key gradient of attention with two key heads is 0.5% too large."""

import torch
from models import Llama, faulty_kernel, train


@faulty_kernel("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(kernel, grad, q, k, *rest, **options):
    grad_q, grad_k, grad_v = kernel(grad, q, k, *rest, **options)
    if k.shape[1] == 2:
        grad_k *= 1.005
    return grad_q, grad_k, grad_v


model = Llama()
train(model, torch.optim.AdamW(model.parameters(), 1e-3), clip=1.0)
