"""A double of an out-of-tree PyTorch device, `testdouble`, with the host's memory and a few CPU kernels.

The words in the variable DEVICE_DOUBLE choose its faults. It knows nothing of conjugated views.
"""

import os

import torch
from torch.utils import _pytree as pytree
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

FAULTS = os.environ.get("DEVICE_DOUBLE", "").split()
MAKING = "empty empty_strided copy_ _copy_from _local_scalar_dense fill_ zero_ uniform_ normal_"
COMPUTING = "add add_ sub mul mul_ div neg exp tanh tanh_backward mm addmm sum mean"
KERNELS = (MAKING if "no-op-works" in FAULTS else f"{MAKING} {COMPUTING}").split()
VIEWS = ("as_strided", "view", "_reshape_alias")
CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_setup_privateuseone_for_python_backend("testdouble")


def allocated(shape, strides, dtype):
    memory = torch.empty_strided(shape, strides, dtype=dtype, device="cpu").untyped_storage()
    made = torch._C._acc.create_empty_tensor((0,), dtype)
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), made.device, memory.nbytes())
    storage.memory = memory
    return torch.ops.aten.set_.source_Storage_storage_offset.redispatch(CPU, made, storage, 0, shape, strides)


def is_ours(x):
    return isinstance(x, torch.Tensor) and x.device.type == "testdouble"


def on_host(x):
    """A CPU tensor that shares the memory of one of the device's."""
    if isinstance(x, torch.device):
        return torch.device("cpu")
    if not is_ours(x):
        return x
    empty = torch.empty(0, dtype=x.dtype, device="cpu")
    return empty.set_(x.untyped_storage().memory, x.storage_offset(), x.shape, x.stride())


def on_device(x):
    if not isinstance(x, torch.Tensor):
        return x
    made = allocated(x.shape, x.stride(), x.dtype)
    on_host(made).copy_(x)
    return made


def copy(source, target, non_blocking=False):
    if not is_ours(target) and "copy-back-raises" in FAULTS:
        raise RuntimeError("the double cannot copy back")
    on_host(target).copy_(on_host(source))
    if not is_ours(target) and "copy-back-garbles" in FAULTS:
        target.zero_()
    return target


def run(operator, *args, **kwargs):
    name = operator.overloadpacket.__name__
    if "every-call-raises" in FAULTS or (name not in KERNELS and "no-op-works" in FAULTS):
        raise RuntimeError("the double is out of order")
    if name not in KERNELS:
        raise NotImplementedError(f"the double has no {name}")
    if kwargs.get("dtype") == torch.float64 and "narrows" in FAULTS:
        kwargs["dtype"] = torch.float32
    host_args, host_kwargs = pytree.tree_map(on_host, (args, kwargs))
    result = operator(*host_args, **host_kwargs)
    if name == "exp" and "exp-breaks-it" in FAULTS:
        FAULTS.append("copy-back-raises")
    if name == "tanh" and "wrong-tanh" in FAULTS:
        result.mul_(1.01)
    if name == "neg" and "neg-writes-its-input" in FAULTS:
        host_args[0].zero_()
    if operator._schema.is_mutable:
        return kwargs.get("out", args[0])
    return pytree.tree_map(on_device, result)


def view(operator):
    def kernel(*args):
        made = operator.redispatch(CPU, *args)
        return on_device(on_host(made).contiguous()) if "views-copy" in FAULTS else made

    return kernel


def kernel_of(operator):
    return lambda *args, **kwargs: run(operator, *args, **kwargs)


ANY, ATEN = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
ANY.fallback(run, "PrivateUse1")
ATEN.impl("_copy_from", copy, "PrivateUse1")
for each in VIEWS:
    ATEN.impl(each, view(getattr(torch.ops.aten, each).default), "PrivateUse1")
# PyTorch would otherwise send these to their forms with `out`, on an output that it has allocated itself.
for each in COMPUTING.split():
    packet = getattr(torch.ops.aten, each)
    for overload in {"default", "Tensor", "dim", "dim_IntList"} & set(packet.overloads()):
        if torch._C._dispatch_has_kernel(getattr(packet, overload).name()):
            ATEN.impl(getattr(packet, overload), kernel_of(getattr(packet, overload)), "PrivateUse1")
