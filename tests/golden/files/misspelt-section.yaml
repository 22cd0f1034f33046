engine: {kind: llama.cpp, from: bin}
models: {a: a.gguf}
benchmrk: {threads: 2}
