"""A scripted model: a loopback server that plays a script to any client."""
