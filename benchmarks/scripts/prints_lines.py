"""Runs a command, and fails unless it prints so many distinct lines. Arguments: COUNT COMMAND...

reladiff exits with 0 after an error too.
"""

import subprocess
import sys

count, *command = sys.argv[1:]
lines = len(set(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()))
sys.exit(0 if lines == int(count) else f"{lines:,} lines, not {count}")
