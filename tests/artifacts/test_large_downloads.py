import hashlib
import json

import pytest

from farm.artifacts.resolver import Resolver
from farm.model.errors import UserError

PARTS = [f"m-0000{number}-of-00003.gguf" for number in (1, 2, 3)]
HUB = f"/org/repo/resolve/{'a' * 40}"
SCOPE = "/api/v1/models/org/repo/repo"


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "120"}, 120),
        (503, {"Retry-After": "7"}, 7),
        (429, {"Date": "Wed, 21 Oct 2015 07:28:00 GMT", "Retry-After": "Wed, 21 Oct 2015 07:28:40 GMT"}, 40),
        (429, {"RateLimit": '"resolvers";r=0;t=55'}, 56),
        (429, {"Retry-After": "soon"}, 1),
    ],
)
def test_a_pause_that_the_hub_asks_for_is_kept(site, publish, model, pauses, status, headers, seconds):
    publish("a.gguf")
    for path in ("/api/models/org/repo/revision/main", f"{HUB}/a.gguf"):
        site.refusals[path] = [(status, headers)]
    assert model("hf:org/repo/a.gguf").name == "a.gguf"
    assert pauses == [seconds, seconds]


@pytest.mark.parametrize(("asked", "message"), [("1", "429"), ("86400", "longer than farm waits")])
def test_finished_parts_outlast_a_refusal_of_the_last(site, publish, model, cache, pauses, asked, message):
    publish(*PARTS)
    site.refusals[f"{HUB}/{PARTS[2]}"] = [(429, {"Retry-After": asked})] * 20
    with pytest.raises(UserError, match=message):
        model(f"hf:org/repo/{PARTS[0]}")
    site.refusals.clear(), site.requests.clear()
    assert list(cache.files(model(f"hf:org/repo/{PARTS[0]}"))) == PARTS
    assert [path for path, _ in site.requests] == [f"{HUB}/{PARTS[2]}"]
    assert not list((cache.root / "downloads").iterdir())


def test_a_finished_part_is_fetched_again_only_if_it_changed_here_or_there(site, model, cache):
    parts = [f"m-0000{number}-of-00004.gguf" for number in (1, 2, 3, 4)]
    site.files |= {f"/{parts[0]}": b"stays", f"/{parts[1]}": b"moves", f"/{parts[2]}": b"rots"}
    with pytest.raises(UserError, match="404"):
        model(f"{site.url}/{parts[0]}")
    next(path for path in cache.root.rglob("body") if path.read_bytes() == b"rots").write_bytes(b"ROTS")
    site.files |= {f"/{parts[1]}": b"moved on", f"/{parts[3]}": b"last"}
    site.requests.clear()
    files = cache.files(model(f"{site.url}/{parts[0]}"))
    assert [path.read_bytes() for path in files.values()] == [b"stays", b"moved on", b"rots", b"last"]
    assert site.requests[0][1]["Range"] == "bytes=4-"


@pytest.mark.parametrize(
    ("token", "status", "advice"), [("", 401, "set HF_TOKEN"), ("x", 403, "that HF_TOKEN")]
)
def test_a_gated_repository_gets_advice(site, publish, model, monkeypatch, token, status, advice):
    publish("a.gguf")
    monkeypatch.setattr("huggingface_hub.get_token", lambda: token)
    site.refusals[f"{HUB}/a.gguf"] = [(status, {})]
    with pytest.raises(UserError, match=f"accept its licence at .*org/repo and .*{advice}"):
        model("hf:org/repo")


@pytest.fixture
def modelscope(site, monkeypatch):
    monkeypatch.setenv("MODELSCOPE_ENDPOINT", site.url)
    monkeypatch.setenv("MODELSCOPE_API_TOKEN", "ms-token")

    def publish(files, revision="master"):
        rows = [{"Path": "sub", "Type": "tree", "Sha256": ""}]
        for path, body in files.items():
            rows.append({"Path": path, "Type": "blob", "Sha256": hashlib.sha256(body).hexdigest()})
            site.files[f"{SCOPE}?Revision={revision}&FilePath={path}"] = body
        answer = {"Code": 200, "Success": True, "Data": {"Files": rows}}
        site.files[f"{SCOPE}/files?Revision={revision}&Recursive=True"] = json.dumps(answer).encode()

    return publish


def test_a_modelscope_repository_is_fetched_and_then_works_offline(site, modelscope, model, resolver, cache):
    files = {"config.json": b"{}", "llm.mnn": b"graph", "sub/词 a+b.txt": b"{}", "tokenizer.txt": b"words"}
    modelscope(files | {"README.md": b"", "../outside": b"x"})
    artifact = model("ms:org/repo")
    assert {name: path.read_bytes() for name, path in cache.files(artifact).items()} == files
    assert {headers["Cookie"] for _, headers in site.requests} == {"m_session_id=ms-token"}
    assert "tokenizer.txt" in cache.files(resolver.tokenizer("ms:org/repo", base=cache.root))
    site.go_down()
    assert model("ms:org/repo") == model(artifact.origin) == artifact
    assert resolver.glob("ms:org/repo/*.mnn", base=cache.root) == ["ms:org/repo/llm.mnn"]


def test_a_modelscope_branch_that_moved_is_followed_only_by_a_refresh(modelscope, model, cache):
    modelscope({"a.gguf": b"old", "b.gguf": b"old b"}, "dev")
    model("ms:org/repo@dev/a.gguf")
    modelscope({"a.gguf": b"new", "b.gguf": b"new b"}, "dev")
    assert cache.path(model("ms:org/repo@dev/a.gguf")).read_bytes() == b"old"
    with pytest.raises(UserError, match="--refresh"):
        model("ms:org/repo@dev/b.gguf")
    new = Resolver(cache, print, refresh=True).model("ms:org/repo@dev/a.gguf", base=cache.root, sha256=None)
    assert cache.path(new).read_bytes() == b"new"


def test_modelscopes_refusals_are_explained(site, modelscope, model, monkeypatch):
    site.files[f"{SCOPE}/files"] = b'{"Code": 10010101004, "Message": "unauthorized", "Success": false}'
    with pytest.raises(UserError, match=r"unauthorized.*MODELSCOPE_API_TOKEN"):
        model("ms:org/repo")
    site.files[f"{SCOPE}/files"] = b"<html>"
    with pytest.raises(UserError, match="Check MODELSCOPE_ENDPOINT"):
        model("ms:org/repo")
    monkeypatch.setenv("MODELSCOPE_API_TOKEN", "hunter2\nx")
    with pytest.raises(UserError, match="Copy it again") as caught:
        model("ms:org/repo")
    assert "hunter2" not in str(caught.value)
