"""A second device where there is none: tensors that claim to be on it, and hold their data on the CPU.

It refuses what a GPU or a Mac would: mixing devices, and float64. It says nothing about real kernels.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE, CPU = torch.device("cpu", 1), torch.device("cpu")


def claims(tensor):
    return hasattr(tensor.untyped_storage(), "claims_device")


class SecondDevice(TorchFunctionMode):
    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function == Tensor.device.__get__:
            return DEVICE if claims(args[0]) else CPU
        name, leaves = function.__name__, tree_leaves((args, kwargs or {}))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(claims, tensors))
        if name in ("to", "type_as") and len(tensors) == 2:
            there = claims(tensors[1])
        elif name in ("copy_", "view_as", "expand_as", "new_tensor") or (name == "__getitem__" and claims(args[0])):
            there = claims(args[0])
        elif there:
            assert all(claims(each) or each.ndim == 0 for each in tensors), f"{name} mixes devices"
        assert not (there and name in ("numpy", "__array__")), "numpy cannot read the device"
        named = [leaf for leaf in leaves if isinstance(leaf, torch.device) or (isinstance(leaf, str) and leaf == "cpu")]
        there = name != "cpu" and (named[0] == DEVICE if named else there)
        result = function(*args, **kwargs or {})
        if name in ("to", "cpu", "type_as", "as_tensor") and tensors and claims(tensors[0]) != there:
            result = result.clone()
        for each in tree_leaves(result):
            if isinstance(each, Tensor) and there:
                assert each.dtype != torch.float64, f"{name} makes float64"
                each.untyped_storage().claims_device = True
                self.operations += 1
        return result
