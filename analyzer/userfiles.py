"""Files that people write: reading them, and saying exactly what is wrong."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from analyzer.errors import TurnclockError
from analyzer.suggest import unknown_name

_Model = TypeVar("_Model", bound=BaseModel)


class Written(BaseModel):
    """Keys are camelCase, and an unknown one is an error."""

    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, allow_inf_nan=False)


def validated(model: type[_Model], data: object, path: Path) -> _Model:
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
        elif problem["type"] == "string_type" and isinstance(problem["input"], bool | int | float):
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
