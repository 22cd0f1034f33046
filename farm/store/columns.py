"""Column types on which SQLite and PostgreSQL agree."""

from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import BigInteger, ColumnElement, Dialect, Integer, Text, TextClause, TypeDecorator

from farm.model.errors import DamagedRecordError

# SQLite counts up by itself only in a column declared INTEGER, which holds 64 bits there.
Id = BigInteger().with_variant(Integer(), "sqlite")

Condition = ColumnElement[bool] | TextClause


class CleanText(TypeDecorator[str]):
    """PostgreSQL refuses NUL, and both refuse lone surrogates. Logs and file names hold either."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "\ufffd")


class Json(TypeDecorator[Any]):
    """A model, or any other type that pydantic knows, as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self.read(value)

    def read(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise DamagedRecordError(
                f"a record in the store is damaged ({problem}). Restore a backup."
            ) from None
