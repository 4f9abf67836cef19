"""Offline mode: logs in, reports out. Internal; the public API is the `turnclock` package."""
