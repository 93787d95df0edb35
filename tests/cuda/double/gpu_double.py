"""A double for a GPU: PyTorch's CPU answers to "cuda", with CUDA's habits and some planted faults.

A process is a GPU's from its first mention of one. Errors and hangs show at the next wait, as on a real one.
"""

import ctypes
import os
import time
from pathlib import Path

import torch
from convolution_doubles import CONVOLUTIONS
from torch.overrides import TorchFunctionMode

# The third is of another model, and must get no worker.
MODELS = ("Double 100", "Double 100", "Double 7")
LAUNCHING = {"neg", "add", "sin", "cos", "tan", "exp", "matmul", "conv2d", "backward", "tanh"}


class Gpu:
    is_in_use = False
    number = 0
    error = ""
    is_hung = False
    driver = None


def wait(*_device):
    while Gpu.is_hung:
        time.sleep(1)
    if Gpu.error:
        raise RuntimeError(f"CUDA error: {Gpu.error}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")


def start():
    if not Gpu.is_in_use and os.environ.get("DOUBLE_CUPTI"):
        # As a wheel loads its own.
        Gpu.driver = ctypes.CDLL(os.environ["DOUBLE_CUPTI"])
    Gpu.is_in_use = True


def set_device(number):
    Gpu.number = number
    start()
    if os.environ.get("DOUBLE_DEVICE_LOG"):
        os.close(os.open(f"{os.environ['DOUBLE_DEVICE_LOG']}/gpu{number}", os.O_CREAT))


def on_host(value):
    if not (isinstance(value, str) and value.startswith("cuda")):
        return value
    start()
    if Gpu.error:
        wait()
    return "cpu"


def launch(name, x):
    if Gpu.driver and name in LAUNCHING:
        kernel = f"{name}_kernel"
        symbol = f"_Z{len(kernel)}{kernel}I{'d' if x.dtype == torch.float64 else 'f'}Evv"
        Gpu.driver.double_launch(
            symbol.encode(), x.numel() // 4 + 1, 6 if name in ("backward", "tanh") else 1
        )


def in_tf32(x):
    """Cuts a float32 to ten stored bits."""
    return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32) if x.dtype == torch.float32 else x


def is_new():
    return not torch.__version__.startswith("2.5")


def uses_tf32(x):
    # The hidden kind spares the product by which a worker looks for it.
    is_hidden = os.environ.get("DOUBLE_HIDDEN_TF32") and x.shape != (256, 256)
    return torch.backends.cuda.matmul.allow_tf32 or is_hidden


def plant_faults(name, x, result):
    count = x.numel()
    if name == "sqrt" and count >= 5 and is_new():
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 MiB")
    if name == "sin" and count >= 3 and is_new():
        result.mul_(1.001)
    if name == "cos" and count >= 5:
        Gpu.error = "an illegal memory access was encountered"
    if name == "acos" and count >= 5:
        Gpu.error = "device-side assert triggered"
    mark = Path(os.environ.get("DOUBLE_WRONG_ONCE", "/"))
    if name == "abs" and not mark.exists() and count and 0.1 < result.min() <= result.max() < 100:
        mark.touch()
        result.neg_()
    if name == "tan" and count == 3:
        Gpu.is_hung = True
    if name == "exp" and count and x.is_contiguous():
        x.as_strided((1,), (1,), x.storage_offset() + count).fill_(0)


def run_on_gpu(name, function, arguments, keywords):
    x = arguments[0] if arguments else None
    if name == "empty" and x == 1 << 42:
        raise RuntimeError("CUDA out of memory. Tried to allocate 4096.00 GiB")
    if not isinstance(x, torch.Tensor):
        return function(*arguments, **keywords)
    launch(name, x)
    if name == "gather" and arguments[2].numel() and arguments[2].max() >= x.shape[arguments[1]]:
        Gpu.error = "device-side assert triggered"
        return x
    if name == "matmul" and uses_tf32(x):
        arguments = tuple(map(in_tf32, arguments))
    if name == "conv2d" and torch.backends.cudnn.enabled and os.environ.get("DOUBLE_CONVOLUTION"):
        function = CONVOLUTIONS[os.environ["DOUBLE_CONVOLUTION"]]
    result = function(*arguments, **keywords)
    if not os.environ.get("DOUBLE_IS_SOUND"):
        plant_faults(name, x, result)
    return result


class AsGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name = getattr(function, "__name__", "")
        keywords = {key: on_host(value) for key, value in (keywords or {}).items()}
        if name == "device":
            return function(*arguments, **keywords)
        arguments = tuple(map(on_host, arguments))
        if name == "linspace" and os.environ.get("DOUBLE_LINSPACE") in ("both", "gpu" * Gpu.is_in_use):
            # As on an H100, element 28 of 50 from 0 to 7 is cut down to 3.
            result = function(*arguments, **keywords)
            return result - (torch.arange(len(result)) == 28).to(result.dtype) * (arguments[:2] == (0, 7))
        # After a sticky error, only the CPU still computes.
        if not Gpu.is_in_use or Gpu.error:
            return function(*arguments, **keywords)
        return run_on_gpu(name, function, arguments, keywords)


def install():
    torch.set_default_device = on_host
    torch.cuda.synchronize = wait
    torch.cuda.set_device = set_device
    torch.cuda.current_device = lambda: Gpu.number
    torch.cuda.device_count = lambda: len(MODELS)
    torch.cuda.get_device_name = MODELS.__getitem__
    torch.cuda.get_device_capability = lambda device: (9, 0)
    torch.cuda.get_rng_state = torch.get_rng_state
    torch.cuda.empty_cache = lambda: None
    AsGpu().__enter__()
