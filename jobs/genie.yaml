# Qualcomm Genie's genie-t2t-run, on a phone's NPU.
#   farm submit jobs/genie.yaml --set GENIE_BUILD=genie/bin --set GENIE_MODEL=genie_bundle
# This job has not been tried with the real program. It follows Qualcomm's tutorial and public profiles.
name: genie
devices: {platform: android}

engine:
  kind: command
  from: "${GENIE_BUILD:?It is one folder with genie-t2t-run, QAIRT's Android libraries and its Hexagon ones}"
  # Genie applies no chat template, and takes the answer's length from the config.
  run: >-
    env ADSP_LIBRARY_PATH={build} genie-t2t-run -c genie_config.json --profile profile.json
    -p "Tell a long story about a lighthouse keeper who finds a map in a bottle, and sets out to follow it."
  tokens_prompted: {file: profile.json, json: components.events.num-prompt-tokens.value}
  tokens_generated: {file: profile.json, json: components.events.num-generated-tokens.value}
  metrics:
    prefill_tps: {file: profile.json, json: components.events.prompt-processing-rate.value}
    decode_tps: {file: profile.json, json: components.events.token-generation-rate.value}
    ttft_ms: {file: profile.json, json: components.events.time-to-first-token, duration: ms}
    load_seconds: {file: profile.json, json: components.events.init-time, duration: s}

models:
  model: "${GENIE_MODEL:?It is a folder with genie_config.json and the files that it names}"
setup: ["ln -s {model}/* ."]    # the config's paths start at the working folder

benchmark: {backend: npu, repeats: 3}
