"""Folders as people have them: a model, perhaps split, beside files that are no model."""

import shutil

import gguf
import numpy as np
import pytest
import yaml

from farm.artifacts.facts import read_tensors
from farm.artifacts.resolver import Resolver
from farm.kinds.correctness.planning.weights import other_weights
from farm.model import names
from farm.model.errors import UserError
from tests.damage import DAMAGES
from tests.real import HOST, ROOT

KINDS = {
    "projector": ("clip", {}, names.PROJECTOR),
    "typed projector": ("other", {"general.type": "mmproj"}, names.PROJECTOR),
    "imatrix": ("llama", {"general.type": "imatrix"}, names.IMATRIX),
    "adapter": ("llama", {"general.type": "adapter", "adapter.type": "lora"}, names.ADAPTER),
    "vocabulary": ("llama", {"tokenizer.ggml.model": "gpt2"}, names.VOCABULARY),
}


def write_gguf(path, kind=None):
    architecture, keys, _ = KINDS.get(kind, ("llama", {}, None))
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in keys.items():
        writer.add_string(key, value)
    if kind != "vocabulary":
        writer.add_tensor("output.weight", np.zeros(8, np.float32))
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("mmproj-SmolVLM-256M-Instruct-f16.gguf", names.PROJECTOR),
        ("Qwen2-VL-7B.mmproj-Q8_0.gguf", names.PROJECTOR),
        ("imatrix.gguf", names.IMATRIX),
        ("imatrix_unsloth.dat", names.IMATRIX),
        ("Qwen2-7B.imatrix", names.IMATRIX),
        ("Qwen2-7B-imatrix.gguf", names.IMATRIX),
        ("Qwen2-7B-Q8_0.imatrix.gguf", names.IMATRIX),
        ("Llama-3-8B-sql-F16-LoRA.gguf", names.ADAPTER),
        ("ggml-adapter-model.gguf", names.ADAPTER),
        ("ggml-vocab-llama-bpe.gguf", names.VOCABULARY),
        ("Qwen2-7B-IQ4_XS-imatrix.gguf", None),
        ("alpaca-lora-7b.Q8_0.gguf", None),
        ("llama-merged-lora-f16.gguf", None),
        ("Flora-7B-f16.gguf", None),
        ("mmproj/imatrix/model.gguf", None),
        ("lora.mnn", None),
    ],
)
def test_a_name_tells_what_is_no_model(name, kind):
    assert names.non_model_kind(name) == kind


@pytest.mark.parametrize("kind", KINDS)
def test_metadata_tells_what_is_no_model_whatever_the_names_say(cache, tmp_path, kind):
    write_gguf(tmp_path / "m/a.gguf", kind), write_gguf(tmp_path / "m/with-mmproj.gguf")
    resolver = Resolver(cache, (said := []).append)
    folder = resolver.model("m", base=tmp_path, sha256=None)
    assert resolver.as_gguf(folder).name == "with-mmproj.gguf"
    assert said == [
        f"{tmp_path}/m: taking with-mmproj.gguf as the model, and passing over a.gguf ({KINDS[kind][2]})"
    ]
    assert resolver.model_facts(folder).weight_bytes == 32
    with pytest.raises(UserError, match=rf"a\.gguf is {KINDS[kind][2]}, not a model"):
        resolver.as_gguf(resolver.model("m/a.gguf", base=tmp_path, sha256=None))


def test_a_folder_with_no_model_says_what_it_holds(resolver, model, tmp_path):
    write_gguf(tmp_path / "m/a.gguf", "adapter")
    with pytest.raises(UserError, match=r"holds no GGUF model, only a\.gguf \(a LoRA adapter\)"):
        resolver.as_gguf(model("m"))


def test_a_device_file_is_refused_by_its_name(resolver, model):
    with pytest.raises(UserError, match="by its name a multimodal projector, not a model"):
        resolver.as_gguf(model("device:/models/mmproj-f16.gguf"))


@pytest.mark.parametrize(("present", "missing"), [(1, 2), (2, 1)])
def test_a_missing_part_is_named_in_a_folder_and_in_a_pattern(
    resolver, model, write, tmp_path, present, missing
):
    write(f"m/a-0000{present}-of-00002.gguf")
    for source in ("m", *resolver.glob("m/*.gguf", base=tmp_path)):
        with pytest.raises(UserError, match=rf"its part a-0000{missing}-of-00002\.gguf is missing"):
            resolver.as_gguf(model(source))


@pytest.fixture(scope="module")
def split(real_resolver):
    tool = real_resolver.build(
        "conda:llama.cpp==9222", base=ROOT, sha256=None, target=HOST, programs=["llama-gguf-split"]
    )

    def split(model, folder, *options):
        folder.mkdir(parents=True)
        arguments = ["--split-max-tensors", "100", *options, str(model), str(folder / "smol-Q4_0")]
        assert real_resolver.run_on_host(tool, "llama-gguf-split", arguments).returncode == 0
        return min(folder.iterdir())

    return split


@pytest.fixture(scope="module")
def folder(split, smollm_q4_0, tmp_path_factory):
    """Its first part holds no tensor, like a vocabulary."""
    first = split(smollm_q4_0, tmp_path_factory.mktemp("real") / "my [1] models", "--no-tensor-first-split")
    write_gguf(first.with_name("mmproj-smol-f16.gguf"), "projector")
    write_gguf(first.with_name("imatrix.gguf"), "imatrix")
    yield first.parent
    shutil.rmtree(first.parent)


def test_damage_in_a_later_part_is_found_as_in_the_whole_file(split, smollm_q4_0, smollm_f16, tmp_path):
    DAMAGES["nan-weight"](smollm_q4_0, whole := tmp_path / "whole.gguf")
    first = split(whole, tmp_path / "parts")
    assert read_tensors(first)["blk.15.ffn_down.weight"].file != first
    found, expected = (
        list(other_weights(each, twin=smollm_q4_0, reference=smollm_f16)) for each in (first, whole)
    )
    assert found == expected != []
    shutil.rmtree(tmp_path)


def test_a_split_model_has_the_facts_of_the_whole_file(resolver, model, folder, smollm_q4_0):
    assert resolver.model_facts(resolver.as_gguf(model(folder))) == resolver.model_facts(model(smollm_q4_0))


@pytest.mark.timeout(600)
def test_a_split_model_among_other_files_runs_from_a_folder_and_a_pattern(workbench, folder, llama_bin):
    pattern = f"{folder.parent}/*/*.gguf"
    job = {
        "engine": {"kind": "llama.cpp", "from": f"device:{llama_bin}"},
        "models": {
            "host": str(folder),
            "device": f"device:{folder}",
            "host-glob": {"glob": pattern},
            "device-glob": {"glob": f"device:{pattern}"},
        },
        "benchmark": {"prompt_tokens": 16, "decode_tokens": 8, "repeats": 1, "threads": 1},
        "thermal": {"settle": "1s"},
    }
    (workbench.folder / "job.yaml").write_text(yaml.safe_dump(job))
    results = workbench.run(workbench.folder / "job.yaml")
    assert [(each.quantization, each.verdict) for each in results] == [("q4_0", "ok")] * 4
    for name in ("mmproj-smol-f16.gguf", "imatrix.gguf"):
        assert sum(name in note and "over" in note for note in workbench.notes) == 4


def test_what_only_its_download_shows_to_be_no_model_is_passed_over_too(publish, site, workbench, tmp_path):
    publish("a.gguf", "b.gguf", "mmproj-f16.gguf")
    site.files[f"/org/repo/resolve/{'a' * 40}/b.gguf"] = write_gguf(
        tmp_path / "b.gguf", "adapter"
    ).read_bytes()
    job = "engine: {kind: llama.cpp, from: 'device:/bin'}\nmodels: {m: {glob: 'hf:org/repo/*'}}\nbenchmark:"
    (tmp_path / "job.yaml").write_text(job)
    plan = workbench.farm.plan(workbench.farm.read(tmp_path / "job.yaml", None))
    assert {task.spec.model for task in plan.tasks} == {"a"}
    assert sum("so it is passed over" in note for note in workbench.notes) == 2
    assert not any("mmproj" in path for path, _ in site.requests)


def test_a_repository_with_one_model_comes_without_its_projector(publish, model, cache):
    publish("m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "mmproj-f16.gguf", "m.imatrix")
    assert list(cache.files(model("hf:org/repo"))) == ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]
