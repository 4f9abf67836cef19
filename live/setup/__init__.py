"""Installing turnclock's skill and status line in the agents, and taking them out again."""
