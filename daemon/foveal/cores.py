"""How many cores this process may use."""

import os

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
READERS = min(8, CORES)
"""Threads that decode at once. Each may hold a large picture."""
