"""`bladeray sweep` for `ray job submit`, with the same arguments."""

import sys

from bladeray.cli.main import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
