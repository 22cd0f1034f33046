import pytest

from farm.model.names import quantization_of, split_model_name


@pytest.mark.parametrize(
    ("text", "quantization"),
    [
        ("cann-fp16.txt", "f16"),
        ("llama 7B Q4_K - Medium", "q4_k_m"),
        ("model.BF16.gguf", "bf16"),
        ("llama-f16-IQ4_XS.gguf", "iq4_xs"),
        ("qwen3_w4a16.mllm", "w4a16"),
        ("Qwen2-Int4", "int4"),
        ("Qwen2-7B", None),
        ("print4", None),
    ],
)
def test_a_quantization_has_one_spelling(text, quantization):
    assert quantization_of(text) == quantization


@pytest.mark.parametrize(
    ("file_name", "parts"),
    [
        ("Qwen2-7B-Q4_0.gguf", ("Qwen2-7B", "q4_0")),
        ("C:\\models\\llama-2-7b.Q4_K_M.gguf", ("llama-2-7b", "q4_k_m")),
        ("/m/Qwen2.5-72B-q8_0-00001-of-00003.gguf", ("Qwen2.5-72B", "q8_0")),
        ("Qwen2.5-0.5B", ("Qwen2.5-0.5B", None)),
        ("f16.gguf", ("f16", "f16")),
    ],
)
def test_a_files_name_splits_into_model_and_quantization(file_name, parts):
    assert split_model_name(file_name) == parts
