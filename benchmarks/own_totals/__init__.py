"""Holds turnclock's figures against the totals that logs state themselves.

Nothing here imports a reader, so a reader's mistake cannot hide itself.
"""
