"""`python -m robustmix`, which is how torchrun starts the command."""

import sys

from robustmix.cli import main

if __name__ == "__main__":
    sys.exit(main())
