"""JSON Schemas. A field's description is the docstring below it in the source."""

import ast
import inspect
from collections.abc import Iterable
from itertools import pairwise
from types import ModuleType
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic.alias_generators import to_camel


def json_schema(shape: type, sources: Iterable[ModuleType]) -> dict[str, Any]:
    """`sources` are the modules that define the shape and its parts."""
    schema = (
        shape.model_json_schema() if issubclass(shape, BaseModel) else msgspec.json.schema(shape)
    )
    nodes = (node for module in sources for node in ast.parse(inspect.getsource(module)).body)
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    for part in (schema, *schema["$defs"].values()):
        if "properties" in part:
            descriptions = _descriptions(classes[part["title"]], classes)
            for name, described in part["properties"].items():
                described["description"] = descriptions[name]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _descriptions(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in filter(None, (classes.get(ast.unparse(base)) for base in node.bases)):
        found |= _descriptions(base, classes)
    for pair in pairwise(node.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[to_camel(name) if "_" in name else name] = " ".join(text.split())
    return found
