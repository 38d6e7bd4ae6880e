"""Runs a command, and fails unless it prints some text. Arguments: TEXT COMMAND...

reladiff exits with 0 after an error too.
"""

import subprocess
import sys

text, *command = sys.argv[1:]
printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
sys.exit(0 if text in printed else printed or "It printed nothing.")
