engine: {kind: llama.cpp, from: bin}
models: {a: a.gguf}
benchmark: {thread: 2}
