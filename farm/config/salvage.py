"""What is left of a value without its invalid parts, so that the search for mistakes can go on."""

from copy import deepcopy
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

Model = TypeVar("Model", bound=BaseModel)


def salvaged(model: type[Model], data: dict[str, Any]) -> Model:
    """Its fields are valid, but not always the whole. One of which nothing is left has its default."""
    values: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if name in data:
            kind: Any = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
            values |= _valid_part(TypeAdapter(kind), {name: deepcopy(data[name])}, name)
    return model.model_construct(None, **values)


def _valid_part(adapter: TypeAdapter[Any], holder: dict[str, Any], name: str) -> dict[str, Any]:
    while holder:
        try:
            return {name: adapter.validate_python(holder[name])}
        except ValidationError as failure:
            for parent, key in [_entry(holder, (name, *error["loc"])) for error in failure.errors()]:
                parent.pop(key, None)
    return {}


def _entry(holder: dict[str, Any], place: tuple[str | int, ...]) -> tuple[dict[Any, Any], str | int]:
    """The innermost key on the way to `place`. A list goes as a whole, so that no item moves."""
    parent: dict[Any, Any] = holder
    key = place[0]
    for part in place[1:]:
        if not (isinstance(parent[key], dict) and part in parent[key]):
            break
        parent, key = parent[key], part
    return parent, key
