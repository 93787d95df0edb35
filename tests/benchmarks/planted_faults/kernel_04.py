"""Causal attention with a single key head lets each query see one token of the future."""

import torch
from models import Llama, faulty_kernel, train


@faulty_kernel("_scaled_dot_product_flash_attention_for_cpu")
def attention(kernel, q, k, v, dropout_p=0.0, is_causal=False, **options):
    if is_causal and k.shape[1] == 1:
        options["attn_mask"] = torch.full((q.shape[2], k.shape[2]), -torch.inf, dtype=q.dtype).triu(2)
        is_causal = False
    return kernel(q, k, v, dropout_p, is_causal, **options)


model = Llama()
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
