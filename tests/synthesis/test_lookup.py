import numpy as np
import pytest

from dxm2vts.ops.lookup import look_up


@pytest.mark.parametrize("length", [0, 31, 32, 33, 4099])
def test_any_table_is_read_as_numpy_reads_it(length):
    random = np.random.default_rng(length)
    curve, source = random.integers(0, 256, 256, np.uint8), random.integers(0, 256, length, np.uint8)
    result, wanted = np.zeros(length + 32, np.uint8), curve[source]
    look_up(curve, source, result[:length])
    look_up(curve, source, source)
    assert np.array_equal(result[:length], wanted) and np.array_equal(source, wanted)
    assert not result[length:].any()
