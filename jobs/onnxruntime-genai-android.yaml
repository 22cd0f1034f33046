# onnxruntime-genai's native model_benchmark, which has no flag for threads.
#   farm submit jobs/onnxruntime-genai-android.yaml --set ORT_BUILD=ort/bin --set ORT_MODEL=smollm-onnx
# This job has not been tried with the real program. It follows onnxruntime-genai's source at a0c04eb1.
name: onnxruntime-genai-android
devices: {platform: android}

engine:
  kind: command
  from: "${ORT_BUILD:?It is the folder that holds model_benchmark and its libraries}"
  run: model_benchmark -i {model} -l {prompt_tokens} -g {decode_tokens} -r 1 -w 1
  tokens_generated: {pattern: '^Token generation:\n(?:\t.*\n){0,8}?\tn: +(\d+) \*'}
  values:
    prefill_us: {pattern: '^Prompt processing.*\n\tavg \(us\): +(\S+)'}
    token_us: {pattern: '^Token generation:\n\tavg \(us\): +(\S+)'}    # not "Token sampling"
  metrics:
    prefill_tps: {expr: prompt_tokens / prefill_us * 1e6}
    decode_tps: {expr: 1e6 / token_us}
    ttft_ms: {expr: prefill_us / 1000}

models:
  model: "${ORT_MODEL:?It is a folder with genai_config.json, as the package's model builder writes it}"

benchmark:
  prompt_tokens: 128
  decode_tokens: 64
  repeats: 3
  env: {ORT_DISABLE_TELEMETRY: "1"}
