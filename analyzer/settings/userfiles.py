"""Files that people write: reading them, and saying exactly what is wrong."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.sources.files import invisible_fault, read_text
from turnclock.analyzer.wording.suggest import unknown_name

_Model = TypeVar("_Model", bound=BaseModel)


class Written(BaseModel):
    """Keys are camelCase, and an unknown one is an error."""

    model_config = ConfigDict(
        extra="forbid", alias_generator=to_camel, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class _Integer(int):
    """Remembers how it was written, so that `contains: +1` does not look for "1"."""

    written = ""

    def __str__(self) -> str:
        return self.written


class _Decimal(float):
    """Remembers how it was written, so that `contains: 1.10` does not look for "1.1"."""

    written = ""

    def __str__(self) -> str:
        return self.written


JsonObject = Annotated[
    dict[str, Any], AfterValidator(lambda value: json.loads(json.dumps(value, default=str)))
]
"""Passed on as it is, so its numbers must be plain ones."""


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, and leaves `no`, `on` and dates as the text that people mean."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        kind_name = tag.rpartition(":")[2]
        word = kind_name == "bool" and value.lower() not in ("true", "false")
        odd_number = kind_name in ("int", "float") and re.match(r"[-+]?0\d|.*:", value)
        return self.DEFAULT_SCALAR_TAG if word or odd_number or kind_name == "timestamp" else tag


def _decimal(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = _Decimal(loader.construct_yaml_float(node))
    number.written = node.value
    return number


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int:
    number = _Integer(loader.construct_yaml_int(node))
    number.written = node.value
    return number if node.value != f"{number:d}" else int(number)


def _json_decimal(written: str) -> float:
    number = _Decimal(written)
    number.written = written
    return number


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise KeyError(repeated[0])
    return dict(pairs)


_Loader.add_constructor("tag:yaml.org,2002:float", _decimal)
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


def load_written(model: type[_Model], path: Path) -> _Model:
    """A YAML or JSON file."""
    text = read_text(path)
    hint = invisible_fault(text)
    try:
        if path.suffix.lower() == ".json":
            data = json.loads(text, object_pairs_hook=_json_object, parse_float=_json_decimal)
        else:
            data = yaml.load(text, _Loader)
    except KeyError as error:
        raise TurnclockError(f"{path}: the key {error} appears twice in one object") from error
    except json.JSONDecodeError as error:
        raise TurnclockError(f"{path}: line {error.lineno}: {error.msg}{hint}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise TurnclockError(f"{path}: line {line}: {error.problem}{hint}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise TurnclockError(f"{path}: is not YAML text, or is nested too deeply") from error
    return validated(model, data, path)


def validated(model: type[_Model], data: object, path: Path | str) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise TurnclockError(*(f"{path}: {line}" for line in problems(model, error))) from None


def problems(model: type[BaseModel], error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        *parents, last = problem["loc"] or ("",)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = unknown_name("key", str(last), _keys_at(model, parents))
        elif problem["type"] == "missing":
            message = "this key is required"
        elif problem["type"] in ("model_type", "dict_type"):
            message = "expected keys and values"
        elif problem["type"] == "string_type" and isinstance(problem["input"], bool):
            message = f"expected text, not {problem['input']!r}; put it in quotes"
        where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
        yield f"{where.removeprefix('.')}: {message}" if where else message


def _keys_at(model: type[BaseModel], location: list[int | str]) -> list[str]:
    keys = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if inner := _model_in(keys.get(str(part))):
            skip = 2 if "dict[" in str(keys[str(part)]) else 1
            return _keys_at(inner, location[index + skip :])
    return list(keys)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
