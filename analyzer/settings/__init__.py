"""Files that people write: `turnclock.toml`, and the checks that suites and scripts share."""
