"""turnclock's own agent: its loop, its model client, its tools and its log."""
