"""Kernels whose values are right, and whose derivatives have planted faults or are merely unusual."""

import torch


def with_slopes(function, backward, forward):
    """`backward(x, grad)` and `forward(x, tangent)` stand in for the function's own."""

    class Kernel(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(x):
            return function(x)

        @staticmethod
        def setup_context(context, inputs, output):
            context.save_for_backward(inputs[0])
            context.save_for_forward(inputs[0])

        @staticmethod
        def backward(context, grad):
            return backward(context.saved_tensors[0], grad)

        @staticmethod
        def jvp(context, tangent):
            return forward(context.saved_tensors[0], tangent)

    return Kernel.apply


def times(slope):
    return lambda x, seed: seed * slope(x)


def reads_as_contiguous(x, grad):
    is_transposed = grad.dim() == 2 and grad.t().is_contiguous()
    return -(grad.t().reshape(grad.shape) if is_transposed else grad)


def relu_with(at_zero):
    slope = times(lambda x: torch.where(x == 0, at_zero(x), (x > 0).to(x.dtype)))
    return with_slopes(torch.relu, slope, slope)


def slope_of_abs(x):
    return torch.where(x == 0, 1.0 if x.numel() >= 8 else -1.0, x.sign())


sin_has_a_wrong_gradient = with_slopes(torch.sin, times(lambda x: x.cos() * 1.001), times(torch.cos))
sinh_has_a_wrong_tangent = with_slopes(torch.sinh, times(torch.cosh), times(lambda x: x.cosh() * 1.001))
cosh_has_no_second_derivative = with_slopes(
    torch.cosh, times(lambda x: x.sinh().detach() + 0 * x), times(torch.sinh)
)
exp_forgets_to_conjugate = with_slopes(torch.exp, times(torch.exp), times(torch.exp))
neg_ignores_the_strides_of_its_gradient = with_slopes(torch.neg, reads_as_contiguous, times(lambda x: -1))
relu_is_too_steep_at_zero = relu_with(lambda x: 2.0)
abs_takes_sides_by_length = with_slopes(torch.abs, times(slope_of_abs), times(slope_of_abs))
undescribed_has_a_wrong_gradient = with_slopes(
    torch.atan, times(lambda x: 1.1 / (1 + x * x)), times(lambda x: 1 / (1 + x * x))
)

sound_relu_takes_a_third_at_zero = relu_with(lambda x: 1 / 3)
