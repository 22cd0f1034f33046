import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.artifacts import cache as cache_module
from farm.artifacts.cache import Cache
from farm.artifacts.shared import SharedStore
from farm.model.errors import ServiceError, UserError


def test_a_small_file_is_kept_as_it_was_submitted(cache, model, write):
    artifact = model(write("a.gguf", b"first"))
    write("a.gguf", b"later")
    assert artifact.digest == hashlib.sha256(b"first").hexdigest()
    assert cache.path(artifact).read_bytes() == b"first"
    assert cache.path(model("a.gguf")).read_bytes() == b"later"


def test_a_large_model_is_left_in_place_and_refused_once_it_changes(cache, model, write, monkeypatch):
    monkeypatch.setattr(cache_module, "IN_PLACE_BYTES", 4)
    path = write("a.gguf", b"first")
    artifact = model(path)
    os.utime(path)
    assert cache.path(artifact).resolve() == path
    write("a.gguf", b"later")
    assert not cache.has(artifact)
    with pytest.raises(UserError, match=r"a\.gguf was changed or removed"):
        cache.path(artifact)


def test_an_unchanged_file_is_hashed_once(model, write, monkeypatch):
    first = model(write("a.gguf"))
    monkeypatch.setattr(cache_module, "sha256_of", lambda path: pytest.fail(f"hashed {path} again"))
    assert model("a.gguf") == first


def test_a_damaged_entry_is_mended_from_its_source(cache, model, write):
    kept = cache.path(model(write("a.gguf", b"whole")))
    kept.chmod(0o644)
    kept.write_bytes(b"WHOLE")
    assert cache.path(model("a.gguf")).read_bytes() == b"whole"


def test_a_folder_is_known_by_its_content_and_survives_a_circle_of_links(model, write, tmp_path):
    write("one/sub/file"), write("two/sub/file"), write("three/sub/other")
    (tmp_path / "two/sub/loop").symlink_to("..")
    assert model("one").digest == model("two").digest != model("three").digest


def test_a_derived_file_is_made_once_among_threads_and_never_half_made(resolver, cache):
    def fail(output):
        output.write_text("half")
        raise UserError("broke")

    with pytest.raises(UserError):
        resolver.derive(["key"], "logits", fail)
    calls = []

    def make(output):
        calls.append(output.write_text("whole"))

    with ThreadPoolExecutor() as pool:
        made = set(pool.map(lambda _: resolver.derive(["key"], "logits", make), range(4)))
    assert ([cache.path(each).read_text() for each in made], len(calls)) == (["whole"], 1)


def test_garbage_collection_spares_what_is_kept_or_recent(cache, model, write):
    kept, other = model(write("a", b"a")), model(write("b", bytes(5000)))
    assert cache.collect_garbage(set(), 3600, False) == 0
    promised = cache.collect_garbage({kept.digest}, 0, True)
    assert cache.has(other)
    assert cache.collect_garbage({kept.digest}, 0, False) == promised > 5000
    assert (cache.has(kept), cache.has(other)) == (True, False)


@pytest.fixture(params=["folder", "objects"])
def store(request, tmp_path):
    return SharedStore(str(tmp_path / "store") if request.param == "folder" else f"memory://{tmp_path}")


def test_artifacts_reach_another_host_through_the_shared_store(store, cache, model, write, tmp_path):
    files = {"bin/tool": write("tool", b"same"), "data": write("data", b"same")}
    build = cache.add_folder(files, name="build", executables={"bin/tool"})
    theirs = Cache(tmp_path / "theirs")
    for artifact in (build, model(write("模型 [1]*.gguf"))):
        store.upload(artifact, cache)
        store.download(artifact, theirs)
        assert theirs.manifest(artifact) == cache.manifest(artifact)
    assert [bool(path.stat().st_mode & 0o100) for path in theirs.files(build).values()] == [True, False]


def test_the_shared_store_drops_only_files_that_no_kept_artifact_has(store, cache, model, write, tmp_path):
    write("old/both"), write("old/own", bytes(5000)), write("new/both")
    old, new = model("old"), model("new")
    store.upload(old, cache), store.upload(new, cache)
    assert store.collect_garbage(set(), 3600, False) == 0
    assert (
        store.collect_garbage({new.digest}, 0, True) == store.collect_garbage({new.digest}, 0, False) > 5000
    )
    theirs = Cache(tmp_path / "theirs")
    store.download(new, theirs)
    assert theirs.has(new)
    with pytest.raises(UserError, match="not in the artifact store"):
        store.download(old, theirs)


def test_content_is_uploaded_once_and_again_after_it_was_found_damaged(cache, model, write, tmp_path):
    store, theirs = SharedStore(str(tmp_path / "store")), Cache(tmp_path / "theirs")
    artifact = model(write("a.gguf", b"good"))
    store.upload(artifact, cache)
    stored = write(f"store/files/{artifact.digest}", b"evil")
    store.upload(artifact, cache)
    assert stored.read_bytes() == b"evil"
    with pytest.raises(UserError, match="damaged"):
        store.download(artifact, theirs)
    store.upload(artifact, cache), store.download(artifact, theirs)
    assert theirs.path(artifact).read_bytes() == b"good"


def test_an_unreachable_shared_store_is_a_service_error(cache, model, write, tmp_path):
    artifact = model(write("a.gguf"))
    with pytest.raises(ServiceError):
        SharedStore(str(write("a-file") / "store")).upload(artifact, cache)
    with pytest.raises(ServiceError, match="mounted"):
        SharedStore(str(tmp_path / "unmounted")).download(artifact, Cache(tmp_path / "theirs"))


def test_equal_files_from_one_source_each_keep_their_own_mode(cache):
    with cache.scratch() as scratch:
        files = {}
        for number in range(30):
            (scratch / str(number)).write_text(str(number))
            files |= dict.fromkeys((f"{number}/program", f"{number}/text"), scratch / str(number))
        build = cache.add_folder(files, name="b", executables=[name for name in files if "program" in name])
    for name, path in cache.files(build).items():
        assert (path.read_text(), bool(path.stat().st_mode & 0o111)) == (
            name.split("/")[0],
            "program" in name,
        )


def test_a_file_with_several_names_is_hashed_once(cache, write, monkeypatch):
    library, hashed, sha256_of = write("libx.so.0"), [], cache_module.sha256_of
    library.with_name("libx.so").symlink_to(library)
    monkeypatch.setattr(cache_module, "sha256_of", lambda path: hashed.append(path) or sha256_of(path))
    cache.add_folder({name: library.with_name(name) for name in ("libx.so", "libx.so.0")}, name="b")
    assert hashed == [library]
