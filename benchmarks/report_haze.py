"""How often clear real photos pass the haze check, and fail it once a grey veil is mixed in.

python -m benchmarks.report_haze DATA
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.report_blur import cases
from bladeray.photo.decode import Pixels
from bladeray.photo.haze import haze_of

VEILS = (0.3, 0.45, 0.6, 0.75)


def veiled(pixels: Pixels, share: float, grey: int = 215) -> Pixels:
    return np.rint(np.arange(256) * (1 - share) + grey * share).astype(np.uint8)[pixels]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    verdicts = defaultdict(list)
    for name, pixels, box_px in cases(parser.parse_args().data, development=False):
        hazes = (haze_of(veiled(pixels, share), np.array(box_px)) for share in (0, *VEILS))
        verdicts[name].append([(haze or 0) > 1 for haze in hazes])
    for name, rows in verdicts.items():
        clear, *hazy = np.sum(rows, axis=0)
        failed = ", ".join(f"{n} at {share:.0%}" for n, share in zip(hazy, VEILS, strict=True))
        print(f"{name}: {len(rows) - clear} of {len(rows)} clear photos pass. Fail: {failed}")


if __name__ == "__main__":
    main()
