from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from farm.planning.schema import inventory_schema, job_schema

ROOT = Path(__file__).parents[2]


def complaints(schema, text):
    Draft202012Validator.check_schema(schema)
    return [error.message for error in Draft202012Validator(schema).iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("job", sorted((ROOT / "jobs").glob("*.yaml")), ids=lambda path: path.name)
def test_an_editor_accepts_every_example_job(job):
    assert complaints(job_schema(), job.read_text()) == []


def test_an_editor_marks_a_misspelt_key_and_offers_the_parameters():
    assert "'timeot' was unexpected" in complaints(job_schema(), "models: {a: b}\ntimeot: 5m")[0]
    assert "threads" in job_schema()["$defs"]["benchmark_section"]["properties"]
    assert complaints(inventory_schema(), "devices: {a: {transport: adb, serial: 123, tags: x}}") == []
    assert complaints(inventory_schema(), "devices: {a: {transport: adb, serail: 123}}")
