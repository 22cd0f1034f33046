engine: {kind: llama.cpp, from: bin}
models: {a: a.gguf}
correctness: {promts: Hi}
