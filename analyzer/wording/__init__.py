"""Quantities, failures and misspelt names in words, and quantities as people type them."""
