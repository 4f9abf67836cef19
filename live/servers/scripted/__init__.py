"""A scripted model: a loopback server that speaks the Messages streaming protocol."""
