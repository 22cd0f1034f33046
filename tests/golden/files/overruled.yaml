engine: {kind: llama.cpp, from: bin, args: [-t, 3]}
models: {a: a.gguf}
benchmark: {threads: 2}
