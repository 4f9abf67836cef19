"""Loopback servers that an agent talks to."""
