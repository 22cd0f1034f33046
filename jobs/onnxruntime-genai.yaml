# onnxruntime-genai's Python package, on a computer that has it installed. For a phone, see onnxruntime-genai-android.yaml.
#   farm submit jobs/onnxruntime-genai.yaml --set ORT_PYTHON=$PWD/venv/bin/python --set ORT_MODEL=smollm-onnx
# This job has run the real onnxruntime-genai 0.18.0 on an x86-64 CPU. docs/command.md has the steps.
name: onnxruntime-genai

engine:
  kind: command
  run: ["${ORT_PYTHON:-python3}", "{driver}", "{model}", "{prompt_tokens}", "{decode_tokens}", "{threads}"]
  tokens_prompted: {prefix: "timings:", json: prompted}
  tokens_generated: {prefix: "timings:", json: decoded}
  values:
    prefill_s: {prefix: "timings:", json: prefill_s}
    decode_s: {prefix: "timings:", json: decode_s}
  metrics:
    prefill_tps: {expr: tokens_prompted / prefill_s}
    decode_tps: {expr: tokens_generated / decode_s}
    ttft_ms: {prefix: "timings:", json: first_token_ms}
    load_seconds: {prefix: "timings:", json: load_s}

models:
  model: "${ORT_MODEL:?It is a folder with genai_config.json, as the package's model builder writes it}"
files: {driver: onnxruntime_genai_driver.py}

benchmark:
  prompt_tokens: 128
  decode_tokens: 64
  threads: ${THREADS:-4}
  repeats: 3
  env: {ORT_DISABLE_TELEMETRY: "1"}
