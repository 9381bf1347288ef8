"""The survey as a Ray job. It takes the arguments of `bladeray survey`.

ray job submit --runtime-env jobs/runtime-env.yaml -- python jobs/survey.py SOURCE --out DEST
"""

import sys

from bladeray.cli.main import main

if __name__ == "__main__":
    main(["survey", *sys.argv[1:]])
