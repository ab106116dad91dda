"""Matrix products with weights that are packed once, into panels of 32 columns.

BLAS packs its weights again at every call, which is most of the work for the few rows of an LSTM
step or a short text. Its threads would also compete with torch's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from .compiling import kernel

PANEL = 32  # This many output columns are computed together.
_CACHE_LINE = 64
_ROWS_A_BLOCK = 96  # A block of rows stays in the CPU's cache while every panel passes over it.
_HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# These are the numbers of rows whose running sums fit in the CPU's registers.
_MANY, _FEW = (12, 4) if _HAS_AVX512 else (3, 2)


def _tile(n_rows: int) -> Callable:
    """Build a numba intrinsic that multiplies `n_rows` rows of `x` by one panel of weights.

    It computes `out[row : row + n_rows, panel's columns] = x[row : row + n_rows] @ panels[panel] +
    bias`. It is written in LLVM IR, because numba has no type for a vector that stays in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arrays, row, panel = arguments
        x, panels, bias, out = zip(signature.args, arrays, strict=False)
        vector, index = ir.VectorType(ir.FloatType(), PANEL), row.type
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), PANEL), None)

        def address(array: Any, *at: Any, of: Any = vector) -> Any:
            fields = context.make_array(array[0])(context, builder, array[1])
            item = cgutils.get_item_pointer(context, builder, array[0], fields, at)
            return builder.bitcast(item, of.as_pointer())

        def in_every_lane(value: Any) -> Any:
            lanes = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(lanes, lanes, first_lane)

        rows = [builder.add(row, index(i)) for i in range(n_rows)]
        column = builder.mul(panel, index(PANEL))
        start = builder.load(address(bias, column), align=4)
        sums = [cgutils.alloca_once_value(builder, start) for _ in rows]
        depth = builder.extract_value(context.make_array(x[0])(context, builder, x[1]).shape, 1)
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(address(panels, panel, loop.index, index(0)), align=4)
            for at, total in zip(rows, sums, strict=True):
                value = in_every_lane(builder.load(address(x, at, loop.index, of=ir.FloatType())))
                term = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for at, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(out, at, column), align=4)

    def typed(_: Any, x: Any, panels: Any, bias: Any, out: Any, row: Any, panel: Any) -> Any:
        return types.void(x, panels, bias, out, types.intp, types.intp), generate

    return intrinsic(typed)


_many_rows, _few_rows, _one_row = _tile(_MANY), _tile(_FEW), _tile(1)


@kernel
def multiply(x: NDArray, panels: NDArray, bias: NDArray, out: NDArray) -> None:
    """Write `x @ weights + bias` to `out`. `Affine` packs the weights into `panels`."""
    for start in range(0, len(x), _ROWS_A_BLOCK):
        end = min(start + _ROWS_A_BLOCK, len(x))
        for panel in range(len(panels)):
            row = start
            while row + _MANY <= end:
                _many_rows(x, panels, bias, out, row, panel)
                row += _MANY
            while row + _FEW <= end:
                _few_rows(x, panels, bias, out, row, panel)
                row += _FEW
            while row < end:
                _one_row(x, panels, bias, out, row, panel)
                row += 1


def aligned_empty(*shape: int) -> NDArray:
    """Allocate a float32 array that starts at the beginning of a cache line."""
    size = 4 * int(np.prod(shape))
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)


class Affine:
    """`x @ weight.T + bias`, as `torch.nn.Linear`. A row's result is the same in any batch."""

    def __init__(self, weight: ArrayLike, bias: ArrayLike = 0) -> None:
        weight = np.asarray(weight)
        self.width, self.width_in = weight.shape
        padded = np.pad(weight, [(0, -self.width % PANEL), (0, 0)])
        self.panels = aligned_empty(len(padded) // PANEL, self.width_in, PANEL)
        self.panels[:] = padded.reshape(len(self.panels), PANEL, self.width_in).transpose(0, 2, 1)
        self.bias = np.zeros(len(padded), np.float32)
        self.bias[: self.width] = np.asarray(bias)

    def __call__(self, x: NDArray) -> NDArray:
        if x.shape[1] != self.width_in:
            raise ValueError(f"Expected rows of {self.width_in} values, not {x.shape[1]}.")
        out = np.empty((len(x), len(self.bias)), np.float32)
        multiply(np.ascontiguousarray(x, np.float32), self.panels, self.bias, out)
        return out if self.width == len(self.bias) else out[:, : self.width].copy()
