"""Figures, as pure functions of a `Session` or of its report."""
