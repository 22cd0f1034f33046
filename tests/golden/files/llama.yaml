engines:
  old: {kind: llama.cpp, from: old/bin}
  new: {kind: llama.cpp, from: new/bin, env: {GGML_FUSE: "1"}, args: [--poll, "0"]}
baseline: old
models:
  small: {from: small.gguf, quantize: [q8_0, q4_0]}
benchmark: {prompt_tokens: 64, decode_tokens: 16, threads: [2, 4], backend: [cpu, vulkan]}
correctness: {prompts: [{text: "What's 2+2?", contains: "4"}], reference: baseline}
exclude: [{quantization: q8_0, threads: 4}, {model: large}]
