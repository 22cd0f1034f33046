engine: {kind: llama, from: bin}
models: {a: a.gguf}
benchmark:
