"""Doubles for cuDNN's fast convolutions, by a real FFT and by Winograd's method, and one with a fault."""

import torch
from torch.nn.functional import pad

# Lavin and Gray's F(4x4, 3x3).
OF_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
OF_FILTER = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
OF_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def by_fft(x, weight):
    spectra = torch.fft.rfft2(x), torch.fft.rfft2(weight, x.shape[2:]).conj()
    return torch.fft.irfft2((spectra[0][:, None] * spectra[1]).sum(2), x.shape[2:])


def by_winograd(x, weight):
    def transformed(rows, tiles):
        matrix = torch.tensor(rows, dtype=x.dtype)
        return matrix @ tiles @ matrix.T

    weight = pad(weight, (0, 3 - weight.shape[3], 0, 3 - weight.shape[2]))
    tiles = transformed(OF_INPUT, pad(x, (0, 5, 0, 5)).unfold(2, 6, 4).unfold(3, 6, 4))
    sums = (tiles[:, None] * transformed(OF_FILTER, weight)[:, :, None, None]).sum(2)
    return transformed(OF_OUTPUT, sums).transpose(3, 4).flatten(4).flatten(2, 3)


def convolution_by(method, fault=lambda y: y):
    def conv2d(x, weight, bias, stride, padding, dilation, groups):
        is_plain = (*stride, *dilation, groups) == (1,) * 5 and not isinstance(padding, str)
        # Winograd's tiles here are for filters of up to three by three.
        is_plain = is_plain and (method is not by_winograd or max(weight.shape[2:]) <= 3)
        if not (is_plain and x.numel() and x.dim() == 4 and x.is_floating_point()):
            # oneDNN misreads some strides of an axis of length one.
            x, weight = (each.clone(memory_format=torch.contiguous_format) for each in (x, weight))
            return torch.conv2d(x, weight, bias, stride, padding, dilation, groups)
        wide = torch.promote_types(x.dtype, torch.float32)
        padded = pad(x, (padding[1], padding[1], padding[0], padding[0])).to(wide)
        rows, columns = (padded.shape[axis] - weight.shape[axis] + 1 for axis in (2, 3))
        y = method(padded, weight.to(wide))[:, :, :rows, :columns]
        return fault(y if bias is None else y + bias[:, None, None]).to(x.dtype)

    return conv2d


CONVOLUTIONS = {
    "fft": convolution_by(by_fft),
    "winograd": convolution_by(by_winograd),
    "off-by-a-thousandth": convolution_by(by_fft, lambda y: y * 1.001),
}
