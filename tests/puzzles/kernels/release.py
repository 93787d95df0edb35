"""Makes the imported PyTorch a release with planted changes. None of them is PyTorch's."""

import torch

functional = torch.nn.functional
sound_layer_norm, sound_cumsum, sound_neg, sound_tanh = (
    functional.layer_norm,
    torch.cumsum,
    torch.neg,
    torch.tanh,
)


def layer_norm(x, shape, weight=None, bias=None, eps=1e-5):
    """One feature of a wide row is off."""
    y = sound_layer_norm(x, shape, weight, bias, eps)
    if shape[-1] > 100 and y.numel():
        y = y + 0.01 * (torch.arange(shape[-1]) == 100).to(y.dtype)
    return y


def cumsum(x, dim, **options):
    """Its sums are kept in float32, which is inside the bound and less accurate than PyTorch's float64."""
    if options or x.dtype != torch.float32 or x.shape != (60000,):
        return sound_cumsum(x, dim, **options)
    return torch.from_numpy(x.detach().numpy().cumsum(dim, dtype="float32"))


def neg(x, **options):
    y = sound_neg(x, **options)
    return y.mT.contiguous().mT if y.dim() == 2 and not options else y


def tanh(x, **options):
    if x.dim() == 3:
        raise ValueError("a planted refusal <of> rank 3")
    return sound_tanh(x, **options)


def round_halves(x, **options):
    """Wrong in each half type, in a range where the other is right."""
    y = sound_round(x, **options)
    if options or x.dtype not in (torch.float16, torch.bfloat16):
        return y
    low, high = (0.3, 4) if x.dtype == torch.float16 else (4.2, 4.8)
    return torch.where((x > low) & (x < high), y + 1, y)


sound_round, torch.round = torch.round, round_halves
functional.layer_norm, torch.cumsum, torch.neg, torch.tanh = layer_norm, cumsum, neg, tanh

# It has no description, so only the other side can show that it is wrong.
sound_norms = torch._foreach_norm
torch._foreach_norm = lambda *args, **options: [100 * each for each in sound_norms(*args, **options)]
