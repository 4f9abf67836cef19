"""Tracking runs in CI: the branch that stores them, and the comment on a pull request."""
