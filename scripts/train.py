"""The same program as `flappy train`. Try: python scripts/train.py model=conv"""

import sys

from flappy.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
