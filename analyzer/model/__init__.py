"""The session model, the shape of a report, and errors. It imports nothing else of ours."""
