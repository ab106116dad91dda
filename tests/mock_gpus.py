"""Stand-ins for a GPU. Values stay in the CPU's memory, but what a GPU would refuse is refused.

A tensor is on the device if its storage is marked so. It cannot mix with a CPU's tensors or become
a numpy array. Apple's device also has no float64, and thinc reaches it by copying numpy arrays.
With CUDA, thinc's arrays are CuPy's, which cannot mix with numpy's either.
"""

import contextlib
import inspect
from types import SimpleNamespace

import numpy as np
import pytest
import thinc.optimizers
import thinc.util
import torch
from thinc.api import CupyOps, MPSOps, NumpyOps, get_current_ops, set_current_ops
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as"}


def is_on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_device", False)


def _marked(tensor):
    if isinstance(tensor, torch.Tensor):
        with torch._C.DisableTorchFunction():
            tensor.untyped_storage().on_device = True
    return tensor


class _Device(TorchFunctionMode):
    def __init__(self, device):
        super().__init__()
        self.device = torch.device(device)

    def _attribute(self, name, get, tensor):
        if not is_on_device(tensor):
            return get(tensor)
        answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
        return answers[name] if name in answers else _marked(get(tensor))

    def _moved(self, tensor, *args, copy=False, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        here = is_on_device(tensor)
        there = here if device is None else device.type == self.device.type
        if args and isinstance(args[0], torch.Tensor):
            there = is_on_device(args[0])
        result = tensor.to(dtype or tensor.dtype, copy=copy or here != there)
        return self._placed(result) if there else result

    def _placed(self, result):
        for tensor in tree_leaves(result):
            if (
                getattr(_marked(tensor), "dtype", None) == torch.float64
                and self.device.type == "mps"
            ):
                raise TypeError("Apple's GPUs have no float64.")
        return result

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(getattr(func.__self__, "__name__", ""), func, args[0])
        if name in ("to", "cpu"):
            return self._moved(*args, *["cpu"] * (name == "cpu"), **kwargs)
        if name == "_parse_to":
            return func(*args, **kwargs)
        given = args[:1] if name in ("__getitem__", "copy_") else (args, kwargs)
        given = args[::2] if name == "__setitem__" else given  # an index may be on the CPU
        tensors = [x for x in tree_leaves(given) if isinstance(x, torch.Tensor)]
        there = any(map(is_on_device, tensors))
        if name == "__getitem__" and not there:
            indices = [x for x in tree_leaves(args[1]) if isinstance(x, torch.Tensor)]
            if any(x.dim() and is_on_device(x) for x in indices):
                raise RuntimeError("A CPU's tensor was indexed by the device's.")
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the device cannot become a numpy array.")
        if there and name not in _MAY_MIX and any(x.dim() and not is_on_device(x) for x in tensors):
            raise RuntimeError(f"{name} got tensors on two devices.")
        if kwargs.get("device") is not None:
            wanted = torch.device(kwargs["device"]).type == self.device.type
            result = func(*args, **kwargs | {"device": "cpu"} if wanted else kwargs)
            result = result.clone() if name == "as_tensor" and wanted != there else result
            return self._placed(result) if wanted else result
        result = func(*args, **kwargs)
        return self._placed(result) if there else result


def _by_cupy(function, converts=False):
    """`function` on CuPy's arrays. Unless it `converts`, numpy's floats are refused."""

    def inner(value):
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "f":
            if not converts:
                raise TypeError("CuPy was given a numpy array.")
            return value.copy()
        return value.values if isinstance(value, CupyArray) else value

    def call(*args, **kwargs):
        args, kwargs = tree_map(inner, (args, kwargs))
        result = function(*args, **kwargs)
        return tree_map(lambda x: CupyArray(x) if isinstance(x, np.ndarray) else x, result)

    return call


class CupyArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values

    def get(self, stream=None):
        return self.values.copy()

    def toDlpack(self):
        return self

    def __array__(self, *args, **kwargs):
        raise TypeError("A CuPy array does not become a numpy array by itself: call .get().")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return _by_cupy(getattr(ufunc, method))(*args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.values, name)
        return _by_cupy(value) if callable(value) else _by_cupy(lambda: value)()

    def __len__(self):
        return len(self.values)

    def __float__(self):
        return float(self.values)

    def __getitem__(self, index):
        return _by_cupy(self.values.__getitem__)(index)

    def __setitem__(self, index, value):
        _by_cupy(self.values.__setitem__)(index, value)


class _Cupy:
    ndarray = CupyArray

    def __getattr__(self, name):
        value = getattr(np, name)
        is_function = callable(value) and not isinstance(value, type)
        return _by_cupy(value, converts=name in ("array", "asarray")) if is_function else value


def _cupy_ops():
    ops, numpy_ops = CupyOps(), NumpyOps()
    for name, method in inspect.getmembers(numpy_ops, callable):
        if not name.startswith("_") and name != "to_numpy":
            setattr(ops, name, _by_cupy(method, converts=name.startswith("asarray")))
    ops.xp = _Cupy()
    return ops


def _mock_cupy(patch, ops):
    from_dlpack = torch.utils.dlpack.from_dlpack

    def to_torch(array):
        is_cupy = isinstance(array, CupyArray)
        return _marked(torch.from_numpy(array.values)) if is_cupy else from_dlpack(array)

    def to_cupy(tensor):
        with torch._C.DisableTorchFunction():
            return CupyArray(tensor.detach().numpy())

    patch.setattr(torch.utils.dlpack, "from_dlpack", to_torch)
    patch.setattr(torch.utils.dlpack, "to_dlpack", lambda tensor: tensor)
    patch.setattr(thinc.util, "cupy_from_dlpack", to_cupy)
    patch.setattr(thinc.util, "cupy", _Cupy())
    patch.setattr(thinc.util, "has_cupy", True)
    patch.setattr(
        thinc.optimizers, "get_array_ops", lambda x: ops if isinstance(x, CupyArray) else NumpyOps()
    )
    patch.setattr(torch.cuda, "current_device", lambda: 0)
    patch.setattr(torch.nn.RNNBase, "flatten_parameters", lambda _: None)  # that is for cuDNN


@contextlib.contextmanager
def gpu(kind):
    """As after `spacy.require_gpu()`, on a machine with "cuda" or "mps".

    Another thread must enter the `hardware` of what this gives. It still has no GPU ops.
    """
    before, device = get_current_ops(), "cuda:0" if kind == "cuda" else kind
    with pytest.MonkeyPatch.context() as patch, _Device(device):
        set_current_ops(_cupy_ops() if kind == "cuda" else MPSOps())
        if kind == "cuda":
            _mock_cupy(patch, get_current_ops())
        patch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: True)
        try:
            yield SimpleNamespace(hardware=lambda: _Device(device))
        finally:
            set_current_ops(before)
