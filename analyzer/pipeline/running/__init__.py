"""The pipeline for agents that are running: their processes, their logs and their states."""
