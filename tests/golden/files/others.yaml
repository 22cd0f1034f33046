engines:
  mnn: {kind: mnn, from: mnn, params: {precision: low}}
  mllm: {kind: mllm, from: mllm, runner: qwen3, params: {backend: cpu}}
  mine:
    kind: command
    run: [bench, -m, "{model}", "{{braces}}"]
    metrics: {decode_tps: {pattern: 'decode: (\S+)'}}
models: {qwen: qwen-folder}
benchmark: {args: [--note, "{model}"]}
