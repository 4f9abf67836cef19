"""Running any agent with its own telemetry switched on, and keeping that beside its log."""
