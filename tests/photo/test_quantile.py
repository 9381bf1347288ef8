import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladeray.photo.quantile import quantile


@given(st.lists(st.integers(0, 255), min_size=1), st.floats(0, 1), st.sampled_from(["u1", "f4"]))
def test_a_quantile_is_numpys(values, share, dtype):
    assert quantile(np.array(values, dtype), share) == pytest.approx(np.quantile(values, share))
