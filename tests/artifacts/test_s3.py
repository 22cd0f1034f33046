import os
import random
import time

import pytest
from s3fs import S3FileSystem

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.artifacts.shared import SharedStore
from farm.model.errors import ServiceError, UserError
from tests.artifacts.s3_server import Link, SeaweedFs
from tests.real import HOST, ROOT

MIB = 1 << 20


@pytest.fixture(scope="module")
def link(real_resolver):
    # 4.18 stores nothing in its first 15 s.
    build = real_resolver.build(
        "conda:seaweedfs==4.09", base=ROOT, sha256=None, target=HOST, programs=["weed"]
    )
    with (
        SeaweedFs(real_resolver.cache.files(build)["bin/weed"]) as server,
        Link(server.port) as link,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{link.server_address[1]}",
            "AWS_ACCESS_KEY_ID": "farm",
            "AWS_SECRET_ACCESS_KEY": server.password,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        S3FileSystem().mkdir("farm")
        yield link
        S3FileSystem.clear_instance_cache()
        link.shutdown()


@pytest.fixture
def bucket(link):
    return S3FileSystem(use_listings_cache=False)


def test_a_large_model_survives_broken_reads_and_an_outage(
    link, cache, model, write, tmp_path, monkeypatch, pauses
):
    body = random.Random(0).randbytes(52 * MIB)
    store, theirs, artifact = (
        SharedStore("s3://farm/large"),
        Cache(tmp_path / "b"),
        model(write("a.gguf", body)),
    )
    store.upload(artifact, cache)
    # So that each break reaches farm.
    monkeypatch.setattr(S3FileSystem, "retries", 1)
    link.received, link.breaks = 0, [MIB, *(50 * MIB + number * 200_000 for number in range(50))]
    with pytest.raises(ServiceError, match="broke off"):
        store.download(artifact, theirs)
    link.received, link.breaks = 0, []
    store.download(artifact, theirs)
    assert link.received < 20 * MIB
    assert theirs.sha256(theirs.path(artifact)) == artifact.digest


def test_the_store_mends_damage_and_collects_garbage(bucket, cache, model, write, tmp_path):
    store, theirs = SharedStore("s3://farm/store"), Cache(tmp_path / "theirs")
    write("m/模型 [1].txt", b"good"), write("m/empty", b"")
    kept, other = model("m"), model(write("other", bytes(5000)))
    store.upload(kept, cache), store.upload(other, cache)
    bucket.pipe_file(f"farm/store/files/{cache.sha256(tmp_path / 'm/模型 [1].txt')}", b"evil")
    with pytest.raises(UserError, match="damaged"):
        store.download(kept, theirs)
    store.upload(kept, cache)
    assert store.collect_garbage(set(), 3600, False) == 0
    assert store.collect_garbage({kept.digest}, 0, False) > 5000
    store.download(kept, theirs)
    assert theirs.manifest(kept) == cache.manifest(kept)
    with pytest.raises(UserError, match="not in the artifact store"):
        store.download(other, theirs)


def test_a_source_in_a_bucket_is_a_file_a_split_model_a_folder_or_a_pattern(bucket, model, resolver, cache):
    parts = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]
    for name in (*parts, "a.gguf", "mnn/llm.mnn", "mnn/tokenizer.txt"):
        bucket.pipe_file(f"farm/models/{name}", name.encode())
    single, split = resolver.glob("s3://farm/models/*.gguf", base=cache.root)
    assert (cache.path(model(single)).read_bytes(), model(single).origin) == (b"a.gguf", single)
    assert list(cache.files(model(split))) == parts
    assert list(cache.files(model("s3://farm/models/mnn/"))) == ["llm.mnn", "tokenizer.txt"]
    tokenizer = resolver.tokenizer("s3://farm/models/mnn/tokenizer.txt", base=cache.root)
    assert list(cache.files(tokenizer)) == ["tokenizer.txt"]
    bucket.pipe_file("farm/models/a.gguf", b"A.GGUF")
    assert cache.path(model(single)).read_bytes() == b"a.gguf"
    fresh = Resolver(cache, print, refresh=True, deadline=time.monotonic() + 300).model(
        single, base=cache.root, sha256=None
    )
    assert cache.path(fresh).read_bytes() == b"A.GGUF"


@pytest.mark.parametrize("source", ["s3://farm/absent.gguf", "s3://absent/a.gguf", "s3://me:hunter2@farm/a"])
def test_a_bad_source_in_a_bucket_is_explained(link, model, source):
    with pytest.raises(UserError, match=r"nothing to fetch|cannot read|no credentials") as caught:
        model(source)
    assert "hunter2" not in str(caught.value)
