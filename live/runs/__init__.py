"""A single run outside a suite, and the result that any run is replayed into."""
