# Today's llama.cpp on a second backend. In the lab, phone-a and atlas-1 have a healthy accelerator, and that of
# phone-b gets its q4_0 matrix products wrong:
#   farm lab --accelerator -- farm submit jobs/accelerator.yaml
name: accelerator

engine:
  kind: llama.cpp
  from: "${ACCELERATOR_BUILD:?It is the folder of a llama.cpp build that has your accelerator's backend. With no accelerator, try `farm lab --accelerator`}"

models:
  smollm2:
    from: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    quantize: q4_0

benchmark:
  prompt_tokens: 32
  decode_tokens: 16
  threads: 1
  backend: ${BACKEND:-RPC0}
  repeats: 3

correctness:
  prompts:
    - {text: "What is the capital of France?", contains: Paris}
  max_tokens: 16
  tokenizer: hf:HuggingFaceTB/SmolLM2-135M-Instruct

expect:
  - {failure: wrong, device: phone-b}

# The lab's devices share this computer's cores. On a dedicated device, keep the default of 25%.
scatter: {retry: 75%}
