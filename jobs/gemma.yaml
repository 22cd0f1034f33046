# Gemma 3 1B with MNN's llm_bench on Android phones:
#   farm submit jobs/gemma.yaml --set MNN_BUILD=$PWD/build_64 --set GEMMA_MODEL=$PWD/gemma-MNN
# With no phone, `farm lab` opens a shell in which this runs as typed, against a simulated llm_bench.
name: gemma
devices: {platform: android}

engine:
  kind: mnn
  from: "${MNN_BUILD:?It is the folder of an Android build with llm_bench and libMNN.so. With no phone or build, try `farm lab`}"

models:
  gemma-3-1b-it-qat:
    from: "${GEMMA_MODEL:?It is a folder such as hf:taobao-mnn/gemma-3-1b-it-qat-q4_0-gguf-MNN, and an Android phone must be attached and in the inventory}"
    quantization: q4_0

benchmark:
  prompt_tokens: [128, 256, 512, 1024]
  decode_tokens: 128
  threads: [4, 8]
  precision: [high, low]
  kv: true
  repeats: 3
