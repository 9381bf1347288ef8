"""`np.quantile` spends ten times as long on its options as on a few thousand values."""

import numpy as np
from numpy.typing import NDArray


def quantile(values: NDArray[np.number], share: float) -> float:
    """Interpolated between the two nearest, as by NumPy."""
    # Bytes sort fastest by radix, which is what "stable" chooses for them.
    ordered = np.sort(values, axis=None, kind="stable" if values.itemsize == 1 else None)
    below, beyond = divmod(share * (len(ordered) - 1), 1)
    low, *high = ordered[int(below) : int(below) + 2].tolist()
    return low + beyond * (high[0] - low) if high else low
