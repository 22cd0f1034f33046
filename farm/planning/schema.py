"""JSON Schemas of the job and inventory files, as they may be written and not as they are parsed."""

import contextlib
from typing import Any

from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from farm.config.inventory import Inventory
from farm.config.job import job_model
from farm.config.plugins import plugin_names
from farm.model.errors import UserError
from farm.model.task import Kind
from farm.model.values import Frozen
from farm.sdk.engine import find_engine
from farm.sdk.kind import find_kind

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_SCALAR = {"type": ["string", "number", "boolean"]}


class _AsWritten(GenerateJsonSchema):
    """Any scalar may be a variable, and a validator that runs first allows a shorter spelling."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        if schema["schema"]["type"] == "model-fields":
            return full
        if full.get("type") == "array":
            return {"anyOf": [full, full.get("items", {})]}
        return {"anyOf": [full, {"type": ["string", "array", "null"]}]}

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return dict(_SCALAR)  # YAML takes the serial 123 for a number.

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"anyOf": [super().float_schema(schema), _VARIABLE]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [super().bool_schema(schema), _VARIABLE]}


def _schema(model: type[Frozen]) -> dict[str, Any]:
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **model.model_json_schema(schema_generator=_AsWritten),
    }


def inventory_schema() -> dict[str, Any]:
    schema = _schema(Inventory)
    schema["$defs"]["Device"]["properties"]["transport"] = {
        "anyOf": [{"enum": plugin_names("transport")}, _VARIABLE]
    }
    return schema


def job_schema() -> dict[str, Any]:
    """With the installed engines' kinds and parameters, for completion."""
    # A class for each, since kinds may share one, or a name.
    sections = {
        kind: create_model(f"{kind}_section", __base__=find_kind(kind).section)
        for kind in plugin_names("kind")
    }
    schema = _schema(job_model(**sections))
    parts = schema["$defs"]
    schema["properties"]["devices"] = {"anyOf": [{"$ref": "#/$defs/Selector"}, _SCALAR, {"type": "array"}]}
    parts["EngineEntry"]["properties"]["kind"]["examples"] = list(plugin_names("engine"))
    for kind, section in sections.items():
        for name in _parameters(kind):
            parts[section.__name__]["properties"][name] = {
                "anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]
            }
    return schema


def _parameters(kind: Kind) -> list[str]:
    names = {"npus", *find_kind(kind).parameters}
    for engine in map(find_engine, plugin_names("engine")):
        # Some engines have parameters only once a job has given their settings.
        with contextlib.suppress(UserError, ValueError):
            names.update(engine.parameters(kind, {}) if kind in engine.kinds else ())
    return sorted(names)
