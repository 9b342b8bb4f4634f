"""Pulsar's Python client, which wraps the C++ one. Usage: main.py CLIENT URL."""

import sys
from importlib.metadata import version

import stage_checks  # Importing it registers its checks.
from checks import checks_for
from harness import exit_now, run_all

client, url = sys.argv[1:]
run_all(version(client), checks_for(url))
exit_now()
