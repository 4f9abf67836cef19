# The hooks use the tools in .venv, so that they agree with CI. `make hooks` installs them.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: cli-reference
        name: docs/cli.md is current
        entry: make docs
        language: system
        files: ^turnclock/cli/
        pass_filenames: false
