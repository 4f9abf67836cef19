"""Processes, signals and keys: what a run needs from the operating system."""
