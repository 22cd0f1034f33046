# vLLM-Ascend and MindIE under load. Both are installed on the server, and so is the model:
#   farm submit jobs/ascend-serving.yaml --set MODEL=/data/models/Qwen2.5-7B-Instruct
# Neither command has been tried with the real program. In `farm lab`, llama-server takes their place.
name: ascend-serving
devices: {platform: ascend}

engines:
  vllm:
    kind: openai
    serve: >-
      vllm serve {model} --host 127.0.0.1 --port {port} --tensor-parallel-size {npus}
      --max-num-seqs {max_concurrency} --max-model-len {max_context} --no-enable-prefix-caching

  mindie:                     # It takes no flags, so this writes its settings into a copy of its own file.
    kind: openai
    serve:
      - python3
      - -c
      - |
        import json, os, sys
        model, (port, npus, requests, context) = sys.argv[1], map(int, sys.argv[2:])
        home = os.environ["MIES_INSTALL_PATH"]
        config = json.load(open(home + "/conf/config.json"))
        server, backend = config["ServerConfig"], config["BackendConfig"]
        server.update(ipAddress="127.0.0.1", port=port, httpsEnabled=False)
        server.update(managementIpAddress="127.0.0.1", managementPort=port, metricsPort=port)
        backend["npuDeviceIds"] = [list(range(npus))]
        backend["ModelDeployConfig"].update(maxSeqLen=context, maxInputTokenLen=context - 1)
        backend["ModelDeployConfig"]["ModelConfig"][0].update(modelWeightPath=model, worldSize=npus)
        backend["ScheduleConfig"].update(maxIterTimes=context - 1, maxBatchSize=max(requests, 200))
        json.dump(config, os.fdopen(os.open("config.json", os.O_WRONLY | os.O_CREAT, 0o640), "w"))
        os.environ["MIES_CONFIG_JSON_PATH"] = os.path.abspath("config.json")
        os.execv(home + "/bin/mindieservice_daemon", ["mindieservice_daemon"])
      - "{model}"
      - "{port}"
      - "{npus}"
      - "{max_concurrency}"
      - "{max_context}"
    env: {MIES_INSTALL_PATH: "${MINDIE:-/usr/local/Ascend/mindie/latest/mindie-service}"}
    ready: /v1/models
    body: {return_token_ids: null}

  llama-server:               # farm copies conda's whole environment for it, which is about 1 GB.
    kind: openai
    from: conda:llama.cpp==9222
    serve: llama-server -m {model} --host 127.0.0.1 --port {port} -np {max_concurrency} -c 4096 -t 1

models:
  served:
    from: "device:${MODEL:-/data/models/Qwen2.5-7B-Instruct}"
    when: {engine: [vllm, mindie], simulated: false}
  smollm2:
    from: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    quantize: q8_0
    when: {engine: llama-server, simulated: true}

correctness:
  prompts:
    - {text: "What is the capital of France?", contains: Paris}
  max_tokens: 16

serving:                      # On a real server, try 512 and 128 tokens, and a concurrency of [1, 8, 32].
  prompt_tokens: ${PROMPT_TOKENS:-64}
  decode_tokens: ${DECODE_TOKENS:-16}
  concurrency: [1, 4]
  requests: ${REQUESTS:-8}

timeout: 1h                   # A large model takes many minutes to load.
