"""Composed llama.cpp output, and the few lines that it takes to have it read."""

import json

from farm.engines.llama_cpp import LlamaCpp
from farm.model.device import DeviceFacts
from farm.model.evidence import IMPORTED, Step, StepResult
from farm.model.prompts import CorrectnessPlan
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace

ENGINE = LlamaCpp()
WORKSPACE = Workspace(DeviceFacts(platform="linux"), "/b/bin", ("/b/lib",), "/m/model.gguf")

HEADER = (
    "| model | size | params | backend | ngl | test | t/s |\n| --- | --: | --: | --- | --: | --: | --: |\n"
)
CANN_LOAD = """\
llama_model_load_from_file_impl: using device CANN0 (Ascend910B3) - 60000 MiB free
llama_model_loader: loaded meta data with 26 key-value pairs and 339 tensors from /m/Qwen2-7B-Q8_0.gguf (version GGUF V3)
print_info: file size   = 7.50 GiB (8.50 BPW)
load_tensors: offloaded 29/29 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   500.00 MiB
load_tensors:        CANN0 model buffer size =  7000.00 MiB
llama_context:  CANN_Host compute buffer size =     8.01 MiB
llama_context: graph splits = 114 (with bs=512), 12 (with bs=1)
"""  # noqa: E501


def table_row(test, speed="50.00 ± 1.00", model="qwen2 7B Q4_K - Medium", backend="CUDA", layers=99):
    return f"| {model} | 4.00 GiB | 7.62 B | {backend} | {layers} | {test} | {speed} |\n"


def json_row(prompt, decode, **more):
    fields = {"build_commit": "abc1234", "backends": "CANN", "model_filename": "/m/Qwen2-7B-Q8_0.gguf"}
    fields |= {"model_size": 4096, "n_threads": 4, "n_gpu_layers": 99, "n_prompt": prompt, "n_gen": decode}
    return fields | {"avg_ts": 50.0, "stddev_ts": 1.0, "samples_ts": [49.0, 50.0, 51.0]} | more


def in_format(name, rows):
    if name == "md":
        tests = (f"pp{row['n_prompt']}" if row["n_prompt"] else f"tg{row['n_gen']}" for row in rows)
        return HEADER + "".join(map(table_row, tests)) + "\nbuild: abc1234 (4000)\n"
    if name == "json":
        return json.dumps(rows, indent=2) + "\n"
    if name == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    columns = [column for column in rows[0] if column != "samples_ts"]
    values = [[str(row[column]) for column in columns] for row in rows]
    if name == "csv":
        return ",".join(columns) + "\n" + "".join('"' + '","'.join(row) + '"\n' for row in values)
    insert = f"INSERT INTO llama_bench ({', '.join(columns)}) VALUES ('"
    return "".join(insert + "', '".join(row) + "');\n" for row in values)


def timings(prefix="llama_perf_context_print:", prompt=16, runs=31, unit="runs  "):
    return (
        f"{prefix} prompt eval time = 160.00 ms / {prompt} tokens "
        "( 10.00 ms per token, 100.00 tokens per second)\n"
        f"{prefix}        eval time = 1550.00 ms / {runs} {unit} "
        "( 50.00 ms per token, 20.00 tokens per second)\n"
    )


def benchmark(**params):
    return TaskSpec(kind="benchmark", engine="llama", engine_kind="llama.cpp", params=params)


def correctness(*prompts, **params):
    plan = CorrectnessPlan(prompts=prompts)
    return TaskSpec(
        kind="correctness", engine="llama", engine_kind="llama.cpp", params=params, correctness=plan
    )


def result(stdout="", stderr="", name="bench"):
    stdout, stderr = (stream.encode() if isinstance(stream, str) else stream for stream in (stdout, stderr))
    return StepResult(step=Step(name=name, argv=()), exit_status=0, stdout=stdout, stderr=stderr)


def observe_imported(text, **params):
    return ENGINE.observe(benchmark(**params), [result(text, name=IMPORTED)])
