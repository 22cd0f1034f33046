# LiteRT-LM's native litert_lm_advanced_main.
#   farm submit jobs/litert-lm-android.yaml --set LITERT_BUILD=litert/bin --set LITERT_MODEL=gemma.litertlm
# This job has not been tried with the real program. It follows LiteRT-LM's source at 067d9fb6, and public logs.
name: litert-lm-android
devices: {platform: android}

engine:
  kind: command
  from: "${LITERT_BUILD:?It is the folder that holds litert_lm_advanced_main and its libraries}"
  run: >-
    litert_lm_advanced_main --model_path={model} --backend={backend} --num_cpu_threads={threads} --benchmark
    --benchmark_prefill_tokens={prompt_tokens} --benchmark_decode_tokens={decode_tokens}
    --max_num_tokens={context} --disable_cache
  tokens_prompted: {logcat: native, pattern: 'Prefill Turn 1: Processed (\d+) tokens'}
  tokens_generated: {logcat: native, pattern: 'Decode Turn 1: Processed (\d+) tokens'}
  values:
    prefill_s: {logcat: native, pattern: 'Prefill Turn 1: Processed \d+ tokens in (\S+)', duration: s}
    decode_s: {logcat: native, pattern: 'Decode Turn 1: Processed \d+ tokens in (\S+)', duration: s}
  metrics:
    prefill_tps: {expr: tokens_prompted / prefill_s}
    decode_tps: {expr: tokens_generated / decode_s}
    ttft_ms: {logcat: native, pattern: 'Time to first token: (.+)', duration: ms}
    load_seconds: {logcat: native, pattern: '(?:Init Total|Total init time): (.+)', duration: s}

models:
  model: "${LITERT_MODEL:?It is a .litertlm file}"

benchmark: {prompt_tokens: 512, decode_tokens: 128, context: 1024, backend: cpu, threads: "${THREADS:-4}", repeats: 3}
