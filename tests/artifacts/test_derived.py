import json
import os

import gguf
import numpy as np
import pytest
from tokenizers import Tokenizer

from farm.artifacts.convert.llama import _llama3_factors
from farm.model.artifact import ModelFacts
from farm.model.errors import UserError

AWKWARD = "模型 a,b 'c' \"d\" $(touch pwned)"


def test_the_converted_model_answers(real_resolver, llama, smollm_f16):
    arguments = ["-m", str(smollm_f16), "-p", "The capital of France is", "-n", "3", "-t", "1", "-c", "64"]
    done = real_resolver.run_on_host(llama, "llama-completion", [*arguments, "--temp", "0", "-no-cnv"])
    assert b"is Paris" in done.stdout


def test_the_converted_model_tokenizes_as_the_original(real_resolver, llama, smollm_hf, smollm_f16):
    text = "<|im_start|>It's  12345 天气, naïve!\n\n  ok<|im_end|>"
    done = real_resolver.run_on_host(llama, "llama-tokenize", ["-m", str(smollm_f16), "-p", text, "--ids"])
    assert json.loads(done.stdout) == list(
        Tokenizer.from_file(str(smollm_hf / "tokenizer.json")).compile().encode(text).ids
    )


def test_quantizing_takes_any_case_and_leaves_a_match_alone(real_resolver, llama, smollm):
    q4 = real_resolver.quantize(smollm, "Q4_0", tool=llama)
    facts = real_resolver.model_facts(q4)
    assert (q4.name, facts.quantization, facts.layers) == ("SmolLM2-135M-Instruct-q4_0.gguf", "q4_0", 30)
    assert real_resolver.quantize(smollm, "f16", tool=llama) == real_resolver.as_gguf(smollm)
    with pytest.raises(UserError, match="knows no 'q9_9'"):
        real_resolver.quantize(smollm, "q9_9", tool=llama)
    with pytest.raises(UserError, match=r"already quantized \(q4_0\)"):
        real_resolver.quantize(q4, "q8_0", tool=llama)


@pytest.fixture
def tiny_llama(write, model):
    """One layer with one head of four rows, in bfloat16, sharded a tensor to a file."""

    def tiny_llama(extra=(), **changes):
        layer = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
        layer += ["input_layernorm", "post_attention_layernorm"]
        names = ["lm_head", "model.embed_tokens", "model.norm", *(f"model.layers.0.{x}" for x in layer)]
        shards = {name: f"model-{name}.safetensors" for name in [f"{x}.weight" for x in names] + list(extra)}
        for name, shard in shards.items():
            values = np.arange(4 if "norm" in name else 16, dtype=np.float32)
            data = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
            entry = {"dtype": "BF16", "shape": [4] * (len(values) // 12 + 1), "data_offsets": [0, len(data)]}
            header = json.dumps({name: entry}).encode()
            write(f"tiny/{shard}", len(header).to_bytes(8, "little") + header + data)
        sizes = dict.fromkeys(
            ["hidden_size", "intermediate_size", "vocab_size", "max_position_embeddings"], 4
        )
        config = {
            "model_type": "llama",
            "num_attention_heads": 1,
            "num_hidden_layers": 1,
            "rms_norm_eps": 1e-5,
        }
        files = {
            "config": config | sizes | changes,
            "model.safetensors.index": {"weight_map": shards},
            "tokenizer": {
                "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
                "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            },
            "tokenizer_config": {"chat_template": "{{ messages }}"},
        }
        for name, content in files.items():
            write(f"tiny/{name}.json", json.dumps(content).encode())
        return model("tiny")

    return tiny_llama


@pytest.mark.parametrize("tied", [True, False])
def test_shards_are_converted_with_rotary_rows_interleaved(resolver, cache, tiny_llama, tied):
    reader = gguf.GGUFReader(cache.path(resolver.as_gguf(tiny_llama(tie_word_embeddings=tied))))
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    assert tensors["blk.0.attn_q.weight"][:, 0].tolist() == [0, 8, 4, 12]
    assert tensors["blk.0.attn_v.weight"][:, 0].tolist() == [0, 4, 8, 12]
    assert ("output.weight" in tensors) != tied
    assert reader.fields["tokenizer.chat_template"].contents() == "{{ messages }}"


def test_llama3_scaling_keeps_short_waves_and_stretches_long_ones():
    rope = {"rope_theta": 1e4, "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    # The third wave, of length 200π, turns 2.5 times in this context: half way between the limits.
    factors = _llama3_factors(rope | {"original_max_position_embeddings": 500 * np.pi}, 8)
    assert factors.tolist() == pytest.approx([1, 1, 1 / (0.5 + 0.5 / 8), 8])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "gemma"}, "architecture is gemma"),
        ({"rope_scaling": {"type": "yarn"}}, "rope scaling is yarn"),
        ({"num_hidden_layers": 2}, "lacks the tensor"),
        ({"extra": ["model.layers.0.self_attn.q_proj.bias"]}, "q_proj.bias"),
        ({"hidden_size": None}, "damaged or incomplete"),
    ],
)
def test_what_the_converter_does_not_know_is_refused(resolver, tiny_llama, changes, reason):
    with pytest.raises(UserError, match=f"{reason}.*prepare:"):
        resolver.as_gguf(tiny_llama(**changes))


@pytest.fixture
def experts(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "moe.gguf", "qwen2moe")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_block_count(1)
    writer.add_expert_count(8)
    writer.add_expert_used_count(2)
    for name in ("token_embd", "output", "blk.0.ffn_up_exps", "blk.0.ffn_up_shexp"):
        writer.add_tensor(f"{name}.weight", np.zeros(200, np.float32))
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    return tmp_path / "moe.gguf"


def test_a_token_reads_neither_idle_experts_nor_an_untied_embedding_table(resolver, model, experts):
    assert resolver.model_facts(model(experts)) == ModelFacts(
        architecture="qwen2moe", quantization="q4_k_m", layers=1, weight_bytes=3200, bytes_per_token=1800
    )


@pytest.mark.parametrize("length", [3500, 100, 6, 0])
def test_a_truncated_model_has_no_facts_and_is_left_for_the_engine(resolver, model, experts, length):
    os.truncate(experts, length)
    assert resolver.model_facts(resolver.as_gguf(model(experts))) == ModelFacts()


def test_an_mnn_folder_tells_its_layers_and_weights(resolver, model, write):
    write("mnn/llm.mnn.weight", bytes(70)), write("mnn/llm_config.json", b'{"layer_nums": 24}')
    assert resolver.model_facts(model("mnn")) == ModelFacts(layers=24, weight_bytes=70, bytes_per_token=70)


@pytest.mark.parametrize(
    "command",
    ["cp {input} {output}", "cp \"{input}\" '{output}'", 'cp "$FARM_INPUT" "$FARM_OUTPUT"'],
)
def test_prepare_takes_paths_as_text(resolver, cache, model, write, tmp_path, command):
    prepared = resolver.prepare(model(write(AWKWARD, b"GGUF")), command, base=tmp_path)
    assert (prepared.name, cache.path(prepared).read_bytes()) == (f"{AWKWARD}-prepared.gguf", b"GGUF")
    assert not (tmp_path / "pwned").exists()


def test_prepare_runs_again_only_when_its_script_changes(resolver, model, write, tmp_path):
    source = model(write("a.bin"))
    for text in (b"one", b"one", b"two"):
        write("make.sh", b'echo %s | tee -a runs >"$FARM_OUTPUT"' % text)
        resolver.prepare(source, "sh make.sh", base=tmp_path)
    assert (tmp_path / "runs").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("command", "message"), [("echo why >&2; exit 3", "status 3.*\n  why"), ("true", "wrote nothing")]
)
def test_a_failed_prepare_says_why(resolver, model, write, tmp_path, command, message):
    with pytest.raises(UserError, match=message):
        resolver.prepare(model(write("a.bin")), command, base=tmp_path)
