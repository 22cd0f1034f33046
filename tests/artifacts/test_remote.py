import hashlib
import logging

import pytest

from farm.artifacts import download
from farm.artifacts.resolver import Resolver
from farm.model.errors import UserError

BODY = bytes(range(250)) * 4
SHA = hashlib.sha256(BODY).hexdigest()


def test_a_broken_download_resumes_where_it_broke(site, model, cache):
    site.files["/a.gguf"], site.cut_after = BODY, 400
    assert cache.path(model(f"{site.url}/a.gguf")).read_bytes() == BODY
    assert [headers["Range"] for _, headers in site.requests] == [None, "bytes=400-", "bytes=800-"]


def test_halves_of_two_versions_are_never_joined(site, model, cache, monkeypatch):
    def interrupt(text):
        if "400 bytes" in text:
            raise KeyboardInterrupt

    monkeypatch.setattr(download, "_REPORT_SECONDS", -1)
    site.files["/a.gguf"], site.cut_after = BODY, 400
    with pytest.raises(KeyboardInterrupt):
        Resolver(cache, interrupt).model(f"{site.url}/a.gguf", base=cache.root, sha256=None)
    site.files["/a.gguf"], site.cut_after = BODY[::-1], None
    assert cache.path(model(f"{site.url}/a.gguf")).read_bytes() == BODY[::-1]
    assert site.requests[-1][1]["Range"] == "bytes=400-"


def test_a_wrong_sha256_is_refused_for_a_url_and_a_file(site, model, write):
    site.files["/a.gguf"] = BODY
    for source in (f"{site.url}/a.gguf", write("a.gguf", BODY)):
        with pytest.raises(UserError, match=f"has sha256 {SHA}, not 0000"):
            model(source, "0" * 64)
        assert model(source, SHA.upper()).digest == SHA


def test_credentials_are_sent_but_never_shown_or_stored(site, model, cache, caplog):
    caplog.set_level(logging.DEBUG)
    site.files["/a.gguf"] = BODY
    base = site.url.replace("//", "//me:hunter2@")
    assert model(f"{base}/a.gguf?token=hunter2").origin == f"{site.url}/a.gguf"
    assert site.requests[0][1]["Authorization"].startswith("Basic ")
    with pytest.raises(UserError, match="404") as missing:
        model(f"{base}/b.gguf?token=hunter2")
    site.go_down()
    with pytest.raises(UserError, match="cannot reach") as down:
        model(f"{base}/c.gguf?token=hunter2")
    stored = [path.read_bytes() for path in cache.root.rglob("*") if path.is_file()]
    assert "hunter2" not in f"{missing.value} {down.value} {caplog.text} {stored}"


@pytest.mark.parametrize(
    "url", ["http://me:hunter2/x@127.0.0.1/a", "http://me:hunter2#x@127.0.0.1/a", "http://["]
)
def test_a_malformed_url_is_refused_without_being_shown(cache, tmp_path, url):
    said = []
    with pytest.raises(UserError, match="not a valid URL") as caught:
        Resolver(cache, said.append).model(url, base=tmp_path, sha256=None)
    assert "hunter2" not in f"{caught.value} {said}"


def test_a_download_goes_through_the_proxy(site, model, monkeypatch):
    site.files["/a.gguf"] = BODY
    monkeypatch.setenv("http_proxy", site.url)
    assert model("http://models.invalid/a.gguf").digest == SHA


def test_refreshing_asks_again_and_falls_back_to_the_cache_when_offline(site, model, cache, tmp_path):
    url, said = f"{site.url}/a.gguf", []
    site.files["/a.gguf"] = b"old"
    old = model(url)
    site.files["/a.gguf"] = BODY
    assert model(url) == old
    assert Resolver(cache, print, refresh=True).model(url, base=tmp_path, sha256=None).digest == SHA
    site.go_down()
    assert Resolver(cache, said.append, refresh=True).model(url, base=tmp_path, sha256=None).digest == SHA
    assert said[-1].startswith(f"using the cached {url}")


def test_a_repository_comes_without_what_no_engine_reads_and_then_works_offline(site, publish, model, cache):
    needed = ["config.json", "model.safetensors", "tokenizer.json"]
    publish(
        *needed, "README.md", "onnx/model.onnx", "runs/x/events", "pytorch_model.bin", "training_args.bin"
    )
    artifact = model("hf:org/repo")
    assert (list(cache.files(artifact)), artifact.origin) == (needed, "hf:org/repo@" + "a" * 40)
    assert site.requests[0][1]["Authorization"] == "Bearer test-token"
    site.go_down()
    assert model("hf:org/repo") == model(artifact.origin) == artifact


def test_a_tokenizer_comes_without_the_weights(publish, resolver, cache, tmp_path):
    publish("config.json", "model.safetensors", "tokenizer.json", "chat_template.jinja")
    files = cache.files(resolver.tokenizer("hf:org/repo", base=tmp_path))
    assert list(files) == ["chat_template.jinja", "config.json", "tokenizer.json"]


def test_refreshing_follows_a_branch_that_moved(publish, model, cache, tmp_path):
    publish("a.gguf")
    old = model("hf:org/repo/a.gguf")
    publish("a.gguf", commit="b" * 40)
    new = Resolver(cache, print, refresh=True).model("hf:org/repo/a.gguf", base=tmp_path, sha256=None)
    assert old.digest != new.digest == model("hf:org/repo/a.gguf").digest


def test_a_pattern_counts_a_split_model_once_and_its_first_part_brings_the_rest(
    publish, resolver, model, cache
):
    publish("a b.gguf", "m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "deep/c.gguf")
    plain, split = resolver.glob("hf:org/repo/*.gguf", base=cache.root)
    assert model(plain).name == "a b.gguf"
    first = cache.path(resolver.as_gguf(model(split)))
    assert sorted(path.name for path in first.parent.iterdir()) == [first.name, "m-00002-of-00002.gguf"]


def test_a_local_pattern_is_relative_to_a_base_whose_name_is_only_text(resolver, write):
    path = write("[jobs]/models/a.gguf")
    assert resolver.glob("models/*.gguf", base=path.parents[1]) == [str(path)]
    with pytest.raises(UserError, match="nothing matches"):
        resolver.glob("*.mnn", base=path.parent)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hf:repo", "Write hf:org/repo"),
        ("hf:org/other", "HF_TOKEN"),
        ("hf:org/repo", "holds 2 GGUF models"),
        ("hf:org/repo/q4_1.gguf", "Did you mean q4_0.gguf"),
        ("device:relative", "absolute path"),
        ("ftp://me:secret@host/a", "starts with ftp: cannot"),
        ("", "empty"),
    ],
)
def test_a_bad_source_is_explained(publish, model, source, message):
    publish("q4_0.gguf", "f16.gguf")
    with pytest.raises(UserError, match=message):
        model(source)
