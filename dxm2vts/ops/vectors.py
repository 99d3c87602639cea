"""For Numba intrinsics that work on several elements of an array at once."""

from typing import Any

from numba import extending

intrinsic: Any = extending.intrinsic  # Its annotations count the typing context among the caller's arguments.


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, pointee: Any) -> Any:
    """A pointer to the `pointee` that begins at a flat `offset` of a contiguous `array` of the Numba type `kind`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())
