# Which quantization and how many threads? The fastest setting that is small enough and good enough:
#   farm submit jobs/what-to-ship.yaml
#   farm best --by decode_tps --where 'peak_memory_mib<200' --where 'kl_divergence<0.1'
name: what-to-ship

engine:
  kind: llama.cpp
  # conda-forge's build runs on Linux and macOS. For a phone: --set LLAMA_BUILD=$PWD/build-android/bin
  from: ${LLAMA_BUILD:-conda:llama.cpp==9222}

models:
  smollm2:
    from: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    quantize: [q8_0, q5_1, q4_0]

benchmark:
  prompt_tokens: 64
  decode_tokens: 64
  threads: [1, 2]
  backend: cpu
  repeats: 5

correctness:                  # one task for each quantization gives kl_divergence and top_token_agreement
  prompts:
    - {text: "What is the capital of France?", contains: Paris}
  max_tokens: 16
  threads: 1
  reference: hf:HuggingFaceTB/SmolLM2-135M-Instruct

# A computer in use is noisy. On a dedicated device, keep the default of 25%.
scatter: {retry: 90%}
