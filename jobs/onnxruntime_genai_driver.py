"""Times one generation for onnxruntime-genai.yaml, since that package has no program of its own."""

import json
import sys
from time import perf_counter

import onnxruntime_genai as og

folder, (prompt_tokens, decode_tokens, threads) = sys.argv[1], map(int, sys.argv[2:])

began = perf_counter()
config = og.Config(folder)
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
model = og.Model(config)
load_s = perf_counter() - began

length = max(prompt_tokens, 1)
prompt = og.Tokenizer(model).encode("Once upon a time there was a lighthouse. " * length)[:length]
# The prefill yields one token. min_length keeps the model from stopping early.
total = length + 1 + decode_tokens
params = og.GeneratorParams(model)
params.set_search_options(do_sample=False, min_length=total, max_length=total)

for _ in ("warm-up", "measured"):
    generator = og.Generator(model, params)
    began = perf_counter()
    generator.append_tokens(prompt)
    prefilled = perf_counter()
    generator.generate_next_token()
    first_token = perf_counter()
    while not generator.is_done():
        generator.generate_next_token()
    timings = {
        "load_s": load_s,
        "prompted": len(prompt),
        "prefill_s": prefilled - began,
        "first_token_ms": 1000 * (first_token - began),
        "decode_s": perf_counter() - first_token,
        "decoded": len(generator.get_sequence(0)) - len(prompt) - 1,
    }
    del generator

print("timings:", json.dumps(timings))
