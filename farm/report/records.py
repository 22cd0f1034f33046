"""Results as flat records, for pandas and its like."""

from typing import Any

from farm.model.result import Result

_FIELDS = (
    *("run", "task", "device", "simulated", "engine", "build", "build_name", "model", "quantization", "kind"),
    *("state", "expected", "attempts", "round", "ended_at"),
)


def record_of(result: Result) -> dict[str, Any]:
    """A number that cannot be trusted is None, so that no average takes it in."""
    fields = result.as_json()
    record = {name: fields[name] for name in _FIELDS}
    record["verdict"] = result.verdict and result.verdict.value
    record["findings"] = " ".join(dict.fromkeys(finding.code for finding in result.findings))
    figures: dict[str, Any] = {}
    for name, metric in result.metrics.items():
        figures |= {name: result.value(name), f"{name}_stdev": metric.stdev if metric.valid else None}
    for group, values in (("metrics", figures), ("params", result.params)):
        record |= {f"{group}.{name}" if name in record else name: value for name, value in values.items()}
    return record | {f"labels.{name}": value for name, value in result.labels.items()}
