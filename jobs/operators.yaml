# Tests the operators that a model uses, each against the CPU. In the lab, phone-b's accelerator gets its
# q4_0 matrix products wrong:
#   farm lab --accelerator -- farm submit jobs/operators.yaml
#   farm matrix
name: operators

engine:
  kind: llama.cpp
  from: "${ACCELERATOR_BUILD:?It is the folder of a llama.cpp build that has your accelerator's backend and test-backend-ops. With no accelerator, try `farm lab --accelerator`}"

models:
  smollm2:
    from: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    quantize: q4_0

operators:
  backend: ${BACKEND:-RPC0}
  # To run every case of some operators instead, remove `models` and name them:
  # only: [MUL_MAT, ROPE]

expect:
  - {failure: operator-wrong, device: phone-b}
