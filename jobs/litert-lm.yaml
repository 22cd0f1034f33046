# LiteRT-LM's Python package, on a computer that has it installed. For a phone, see litert-lm-android.yaml.
#   farm submit jobs/litert-lm.yaml --set LITERT_LM=$PWD/venv/bin/litert-lm --set LITERT_MODEL=gemma.litertlm
# This job has been tried with the real litert-lm 0.18.1 only with a corrupt model. Its patterns follow that version's source.
name: litert-lm

engine:
  kind: command
  run: ["${LITERT_LM:-litert-lm}", benchmark, "{model}", "--backend={backend}", "--cpu-thread-count={threads}",
        "--prefill-tokens={prompt_tokens}", "--decode-tokens={decode_tokens}", --cache=no]
  metrics:
    prefill_tps: {pattern: '^Prefill speed: +(\S+) tokens/s'}
    decode_tps: {pattern: '^Decode speed: +(\S+) tokens/s'}
    ttft_ms: {pattern: '^Time to first token: +(.+)', duration: ms}
    load_seconds: {pattern: '^Init time: +(.+)', duration: s}

# It exits with 0 after any error.
failure_rules:
  - {code: load-failed, pattern: 'Failed to create engine: |^Could not find .* locally', next_step: Check the model's file and the backend.}
  - {code: benchmark-error, pattern: ^An error occurred during benchmarking}

models:
  model: "${LITERT_MODEL:?It is a .litertlm file}"

benchmark: {prompt_tokens: 256, decode_tokens: 128, backend: cpu, threads: "${THREADS:-4}", repeats: 3}
