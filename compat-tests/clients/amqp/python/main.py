"""Usage: main.py CLIENT [TOOL] URL."""

import importlib
import sys

from harness import exit_now

importlib.import_module(sys.argv[1].replace("-", "_") + "_checks").main(*sys.argv[2:])
exit_now()
