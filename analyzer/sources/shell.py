"""The simple commands in a line of shell, from its syntax tree."""

import re
import shlex
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Parser

LONGEST_CHARS = 100_000
# Agents on Windows run PowerShell. Its simple lines parse as bash, but its here-strings do not.
_HERE_STRING = re.compile(r"""@(['"])\r?\n.*?(?:^\1@|\Z)""", re.DOTALL | re.MULTILINE)
# The arguments of a method, as in [IO.File]::Delete("a/b.md"), would parse as a subshell.
_METHOD_CALL = re.compile(r"""(::|\.)([A-Z]\w+)\((?:"[^"`(\n]*"|'[^'\n]*'|[$\w, ])*\)""")
_BUILT_INS = ("declaration_command", "unset_command", "test_command")
_NOT_WORDS = ("variable_assignment", "file_redirect", "herestring_redirect")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_RUNS_BACKTICKS = re.compile(rb"<<-?\s*\w.*?(?<!\\)`", re.DOTALL)
_SUBSTITUTES = re.compile(rb"[(`]")


class Script(NamedTuple):
    commands: list[list[str]]
    """The words of each command as they were written. Those in substitutions come last."""
    doubtful: list[list[str]]
    """Those after a syntax error, where data can look like a command."""
    is_whole: bool
    """False if the line may run further commands, as when it is too long or cannot be parsed."""
    is_open_ended: bool
    """It has a `while` or `until` loop, which can run for any time."""


def parsed(line: str) -> Script:
    text = line[:LONGEST_CHARS]
    text = _HERE_STRING.sub("''", text) if "@" in text else text
    text = _METHOD_CALL.sub(r"\1\2", text) if "(" in text else text
    source = text.encode(errors="replace")
    root = _parser().parse(source).root_node
    sure: list[list[str]] = []
    doubtful: list[list[str]] = []
    commands, nodes, has_loop = sure, [root], False
    is_whole = len(line) <= LONGEST_CHARS and not root.has_error
    while nodes:
        node = nodes.pop()
        kind, children = node.type, node.named_children
        if kind == "command":
            places = [child.byte_range for child in children if child.type not in _NOT_WORDS]
            commands.append([source[start:end].decode(errors="replace") for start, end in places])
            if not _SUBSTITUTES.search(source, node.start_byte, node.end_byte):
                continue  # No other command is inside, which spares most of the walk.
        elif kind in _BUILT_INS:
            commands.append([node.children[0].type])
        elif kind == "heredoc_redirect":
            # The grammar does not look for backticks in a here-document.
            is_whole &= not _RUNS_BACKTICKS.match(source, node.start_byte, node.end_byte)
        elif kind == "ERROR":
            if "<<" in text:  # The rest may be the text of a here-document.
                break
            commands = doubtful if sure else sure
        has_loop |= kind == "while_statement"
        if kind in _SUBSTITUTIONS:
            nodes[:0] = reversed(children)
        else:
            nodes += reversed(children)
    return Script(sure, doubtful, is_whole, has_loop)


def unquoted(word: str) -> str:
    if "'" in word or '"' in word or "\\" in word:
        with suppress(ValueError):
            return "".join(shlex.split(word))
    return word


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))
