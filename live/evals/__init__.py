"""Suites: cases × arms × repeats, each run isolated and judged by its outcome."""
