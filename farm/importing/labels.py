"""What the person who imports a log says of it. It wins over what the log says."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from farm.config.inventory import load_inventory
from farm.config.plugins import plugin_names
from farm.importing import ImportedBlock
from farm.kinds.benchmark.bandwidth import is_npu, known_bandwidth
from farm.model.device import DeviceFacts
from farm.model.errors import UserError, did_you_mean
from farm.model.evidence import IMPORTED, Evidence, Step, StepResult
from farm.model.names import quantization_of
from farm.model.task import TaskSpec
from farm.model.values import Frozen, Name, Param, Word
from farm.sdk.engine import find_engine
from farm.sdk.kind import find_kind
from farm.store import devices
from farm.store.database import Database

_STEP = Step(name=IMPORTED, argv=())
# Copied for each result: building the defaults anew would take a fifth of a large import's time.
_BLANK = Evidence(task=TaskSpec(kind="benchmark", engine="", engine_kind=""), imported=True)
_NO_PARAMETERS = {"model": Name, "quantization": Word}


class Labels(Frozen):
    engine: str | None = None
    device: str | None = None
    facts: DeviceFacts | None = None
    model: str | None = None
    quantization: str | None = None
    params: dict[str, Param] = {}

    def evidence(self, block: ImportedBlock, file_name: str) -> Evidence:
        task = {
            "kind": block.kind,
            "measured": find_kind(block.kind).measured,
            "engine": block.engine_kind,
            "engine_kind": block.engine_kind,
            "model": self.model or block.model,
            "quantization": self.quantization or block.quantization,
            "params": block.params | self.params,
            "source": f"{file_name}:{block.line}",
        }
        step = StepResult(step=_STEP, stdout=block.text.encode(), collected={})
        return _BLANK.model_copy(
            update={"task": _BLANK.task.model_copy(update=task), "device": self.facts, "steps": (step,)}
        )


def read_labels(
    given: Mapping[str, str], *, engine: str | None, device: str | None, facts: DeviceFacts | None
) -> Labels:
    """`given` is the text of each `--set`."""
    types = _parameter_types(engine) | _NO_PARAMETERS
    values = {name.lower(): _typed(name.lower(), text.strip(), types) for name, text in given.items()}
    model, quantization = values.pop("model", None), values.pop("quantization", None)
    return Labels(
        engine=engine,
        device=device,
        facts=facts,
        model=model,
        quantization=quantization and _in_one_spelling(quantization),
        params=dict(sorted(values.items())),
    )


def _in_one_spelling(quantization: str) -> str:
    """`fp16` is `f16`. A name that only holds a known one, as `q4_0-imatrix` does, is kept whole."""
    return (quantization.isalnum() and quantization_of(quantization)) or quantization


def _parameter_types(engine: str | None) -> dict[str, Any]:
    types: dict[str, Any] = {}
    for kind in [engine] if engine else plugin_names("engine"):
        found = find_engine(kind)
        try:
            types = {**found.parameters("benchmark", {}), **types} if "benchmark" in found.kinds else types
        except (UserError, ValidationError):
            continue  # Its parameters depend on a job's settings.
    return types


def _typed(name: str, text: str, types: Mapping[str, Any]) -> Any:
    if name in ("device", "soc", "engine"):
        raise UserError(f"--set {name}={text}: write it as --{name} {text}.")
    if name not in types:
        raise UserError(f"--set {name}={text}: there is no such parameter.{did_you_mean(name, types)}")
    try:
        return TypeAdapter(types[name]).validate_python(text)
    except ValidationError as error:
        raise UserError(f"--set {name}={text}: {error.errors()[0]['msg']}.") from None


def facts_of(
    database: Database, inventory: Path, *, device: str | None, soc: str | None, warn: Callable[[str], None]
) -> DeviceFacts | None:
    facts = _known(database, inventory, device) if device else None
    if soc:
        facts = (facts or _by_soc(soc)).model_copy(update={"soc": soc})
    if facts and (facts.memory_bandwidth or known_bandwidth(facts.soc or "")):
        return facts
    if soc:
        warn(
            f"the memory speed of '{soc}' is not known, so decode speeds meet no ceiling. "
            "Name a --device whose inventory entry has `memory_bandwidth`."
        )
    elif device:
        warn(f"the memory speed of '{device}' is not known, so decode speeds meet no ceiling. Add --soc.")
    return facts


def _by_soc(soc: str) -> DeviceFacts:
    if is_npu(soc):
        return DeviceFacts(platform="ascend")
    if known_bandwidth(soc):
        return DeviceFacts(platform="android", system="android")
    return DeviceFacts(platform="unknown")


def _known(database: Database, inventory: Path, name: str) -> DeviceFacts | None:
    with database.read() as tx:
        record = devices.listed(tx, str(inventory.resolve())).get(name) or devices.listed(tx).get(name)
    listed = load_inventory(inventory) if inventory.exists() else {}
    entry = listed.get(name) or (record.entry if record else None)
    if entry is None:
        return None
    probed = (record and record.facts) or DeviceFacts(platform=entry.platform_name)
    simulated = probed.simulated or entry.simulated
    return probed.model_copy(update={"memory_bandwidth": entry.memory_bandwidth, "simulated": simulated})
