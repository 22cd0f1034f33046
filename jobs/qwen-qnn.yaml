# Is a Qwen2.5 port to Qualcomm's NPU right, and if not, at which stage did it go wrong?
#   farm submit jobs/qwen-qnn.yaml --set MLLM_BUILD=$PWD/build-android/bin --set QWEN_MODEL=$PWD/qwen2.5-qnn
# With no phone, `farm lab` opens a shell in which this runs as typed, against a simulated runner.
# That one ends `wrong`: it adds Qwen3's <think> tag, which Qwen2.5's vocabulary lacks.
name: qwen-qnn
devices: {platform: android}

engine:
  kind: mllm
  from: "${MLLM_BUILD:?It is the folder of an Android build with mllm's QNN runners and libraries. With no phone or build, try `farm lab`}"
  runner: qwen3               # the only one that takes a prompt

models:
  qwen2.5-1.5b:
    from: "${QWEN_MODEL:?It is a folder with the compiled QNN context, tokenizer.json and config.json}"
    quantization: w4a16

correctness:
  backend: npu
  prompts:
    - {text: "What is the capital of France?", contains: Paris}
    - Say hello in Chinese.   # with no expectation, an answer must still not be garbled
  tokenizer: ${QWEN_TOKENIZER:-hf:Qwen/Qwen2.5-1.5B-Instruct}
