# ExecuTorch's llama_main, in a build from 2026-01-30 or later.
#   farm submit jobs/executorch.yaml --set EXECUTORCH_BUILD=cmake-out/examples/models/llama \
#     --set EXECUTORCH_MODEL=llama.pte --set EXECUTORCH_TOKENIZER=tokenizer.model
# This job has not been tried with the real program. It follows ExecuTorch's source at cff6f4dd.
name: executorch

engine:
  kind: command
  from: "${EXECUTORCH_BUILD:?It is the folder that holds llama_main}"
  run: >-
    llama_main --model_path={model} --tokenizer_path={tokenizer} --cpu_threads={threads}
    --max_new_tokens={decode_tokens} --temperature=0 --ignore_eos --warmup
    --prompt="Tell a long story about a lighthouse keeper who finds a map in a bottle, and sets out to follow it."
  tokens_prompted: {prefix: PyTorchObserver, json: prompt_tokens}
  tokens_generated: {prefix: PyTorchObserver, json: generated_tokens}
  values:
    load_start: {prefix: PyTorchObserver, json: model_load_start_ms}
    load_end: {prefix: PyTorchObserver, json: model_load_end_ms}
    start: {prefix: PyTorchObserver, json: inference_start_ms}
    prompt_end: {prefix: PyTorchObserver, json: prompt_eval_end_ms}
    first_token: {prefix: PyTorchObserver, json: first_token_ms}
    end: {prefix: PyTorchObserver, json: inference_end_ms}
  metrics:
    prefill_tps: {expr: tokens_prompted / (prompt_end - start) * 1000}
    decode_tps: {expr: tokens_generated / (end - prompt_end) * 1000}
    ttft_ms: {expr: first_token - start}
    load_seconds: {expr: (load_end - load_start) / 1000}

models:
  model: "${EXECUTORCH_MODEL:?It is the exported .pte file}"
files:
  tokenizer: "${EXECUTORCH_TOKENIZER:?It is the model's tokenizer.model or tokenizer.json}"

benchmark: {decode_tokens: 128, threads: "${THREADS:-4}", repeats: 3}
