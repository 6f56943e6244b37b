"""`python -m regot`."""

import sys

from regot.cli import main

if __name__ == "__main__":
    sys.exit(main())
