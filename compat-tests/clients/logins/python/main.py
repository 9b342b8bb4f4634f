"""Usage: main.py CLIENT FOLDER. ../suite.ts describes the folder."""

import importlib
import sys
from importlib.metadata import version
from pathlib import Path

from harness import exit_now, run_all

client, folder = sys.argv[1:]
run_all(version(client), importlib.import_module(client.replace("-", "_") + "_logins").checks_for(Path(folder)))
exit_now()
