"""Conversations in a form that belongs to no provider, and the log that they are written to."""
