"""Keeping what logs reduce to, so that a log which has not changed is not read again."""
