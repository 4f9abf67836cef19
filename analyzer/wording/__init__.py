"""Quantities, failures and misspelt names in words, shortened texts, and typed quantities."""
