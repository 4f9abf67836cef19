"""From paths to a report. `run.collect` shows the steps in order."""
