"""`python -m stepscope`, for where pip's programs are not on the path."""

import subprocess
import sys

from ._program import program

try:
    sys.exit(subprocess.call([program(), *sys.argv[1:]]))
except KeyboardInterrupt:
    sys.exit(130)
