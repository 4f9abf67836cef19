"""Budgets, comparisons, and the statistics behind them."""
