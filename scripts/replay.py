"""The same program as `flappy replay`."""

import sys

from flappy.cli import main

if __name__ == "__main__":
    main(["replay", *sys.argv[1:]])
