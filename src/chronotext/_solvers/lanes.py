"""A SIMD vector of sixteen float32 values for compiled code: one cache line, a label in each lane.

LLVM would keep an array of sixteen sums in memory. A vector stays in registers on any processor:
one register with AVX-512, two with AVX2, four with NEON.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from chronotext._utils.arrays import Floats

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


def zero_lines(count: int) -> Floats:
    """Return `count` x LANES zeros, each row on a cache line of its own."""
    raw = np.zeros((count + 1) * LANES, np.float32)
    padding = -raw.ctypes.data % (4 * LANES) // 4
    return raw[padding : padding + count * LANES].reshape(count, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(
    context: Any, builder: Any, signature: Any, arguments: Any, must_exist: bool = True
) -> Any:
    lines, row = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
    if must_exist and context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(lines.shape, 0))
    offset = builder.mul(row, row.type(LANES))
    return builder.bitcast(builder.gep(lines.data, [offset]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_typing: Any) -> Any:
    """Return a vector of zeros."""
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic  # type: ignore[untyped-decorator]
def load(_typing: Any, lines: Any, row: Any) -> Any:
    """Return `lines[row]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(lines, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(_typing: Any, lines: Any, row: Any, value: Any) -> Any:
    """Set `lines[row]` to `value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(lines, types.int64, _lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_typing: Any, base: Any, factor: Any, value: Any) -> Any:
    """Return `base + factor * value`."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        single = builder.insert_element(ir.Constant(_VECTOR, None), arguments[1], _INT(0))
        first_lane = ir.Constant(ir.VectorType(_INT, LANES), None)
        broadcast = builder.shuffle_vector(single, single, first_lane)
        return builder.fadd(arguments[0], builder.fmul(broadcast, arguments[2]))

    return _lanes(_lanes, types.float32, _lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, lines: Any, row: Any) -> Any:
    """Fetch `lines[row]` into the cache ahead of its use."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, must_exist=False)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, high_locality, data_cache = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, for_reading, high_locality, data_cache])

    return types.void(lines, types.int64), emit
