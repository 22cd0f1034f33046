# Which models work on Ascend NPUs, in which quantizations? The build and the models are on the server:
#   farm submit jobs/ascend-support.yaml --set CANN_BUILD=/opt/llama.cpp/build/bin --set CANN_MODELS=/data/models
#   farm matrix
# With no server, `farm lab` opens a shell in which this runs as typed, against a simulated llama.cpp.
# Some of its models fail on purpose, so that the matrix has something to show, and `farm submit` exits 1.
name: ascend-support
devices: {platform: ascend}   # each NPU takes tasks of its own

engine:
  kind: llama.cpp
  from: "device:${CANN_BUILD:?It is the folder, on the server, of a build with -DGGML_CANN=on. With no server, try `farm lab`}"

models:
  folder:                     # a file's name gives its model and quantization: Qwen2-7B-Q8_0.gguf
    glob: "device:${CANN_MODELS:?It is the folder of GGUF files on the server}/*.gguf"
    quantization: [f16, q8_0, q4_0]

correctness:                  # with no expectation, which a base model could miss, an answer must not be garbled
  backend: npu
  prompts:
    - What is the capital of France?
  max_tokens: 32

benchmark:
  backend: npu
  prompt_tokens: 64
  decode_tokens: 32
  repeats: 3

timeout: 10m
