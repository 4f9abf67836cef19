"""Live mode: runs turns and eval cases, and writes the logs that `analyzer` replays. Internal."""
