"""Prints docs/cli.md, from the commands' own help. `make docs` runs it."""

from typing import Any

from typer.main import get_command

from turnclock.cli.app import make_app

_WIDTH = 100


def main() -> None:
    root: Any = get_command(make_app())
    print("# Command line\n\n`make docs` generates this page from the commands' `--help`.")
    for name, command in {"": root, **root.commands}.items():
        title = f"turnclock {name}".strip()
        context = command.context_class(command, info_name=title, terminal_width=_WIDTH)
        print(f"\n## {title}\n\n```text\n{command.get_help(context)}\n```")


if __name__ == "__main__":
    main()
