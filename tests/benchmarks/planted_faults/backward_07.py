"""For rows wider than 100, the backward pass of a custom SwiGLU op omits a term of SiLU's derivative."""

import torch
from models import FAULT, Llama, train


@torch.library.custom_op("fused::swiglu", mutates_args=())
def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return (torch.nn.functional.silu(gate.float()) * up.float()).to(gate.dtype)


@swiglu.register_fake
def swiglu_shape(gate, up):
    return torch.empty_like(gate)


def save_inputs(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def swiglu_backward(ctx, grad):
    gate, up = (x.float() for x in ctx.saved_tensors)
    sigmoid = torch.sigmoid(gate)
    slope = sigmoid if FAULT and gate.shape[-1] > 100 else sigmoid * (1 + gate * (1 - sigmoid))
    return (grad * up * slope).to(grad.dtype), (grad * gate * sigmoid).to(grad.dtype)


swiglu.register_autograd(swiglu_backward, setup_context=save_inputs)


class FusedSwiGLU(torch.nn.Module):
    def forward(self, gate, up):
        return swiglu(gate, up)


model = Llama()
for block in model.blocks:
    block.mlp.act = FusedSwiGLU()
train(model, torch.optim.AdamW(model.parameters(), 1e-3), autocast=True)
