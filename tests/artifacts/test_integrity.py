"""Nothing is kept, shared or made from other bytes than were hashed."""

import hashlib
import io
import tarfile

import pytest

from farm.artifacts import archives, sources
from farm.artifacts import cache as cache_module
from farm.artifacts.cache import Cache
from farm.artifacts.conda import CondaSource
from farm.artifacts.integrity import with_intact_files
from farm.artifacts.resolver import Resolver
from farm.artifacts.shared import SharedStore
from farm.config.settings import Settings
from farm.model.errors import UserError
from tests.artifacts.rot import flip, rot, tamper
from tests.real import HOST
from workers.attempt.host import Host


@pytest.fixture
def submit(cache, tmp_path):
    """Resolves a model as a new submit would."""

    def submit(source, sha256=None):
        return Resolver(cache, submit.said.append).model(str(source), base=tmp_path, sha256=sha256)

    submit.said = []
    return submit


@pytest.fixture
def in_place(monkeypatch):
    monkeypatch.setattr(cache_module, "IN_PLACE_BYTES", 4)


@pytest.mark.parametrize("harm", [tamper, rot])
def test_a_damaged_download_is_fetched_again_by_the_same_submit(site, submit, cache, harm):
    site.files["/a.gguf"] = b"weights"
    harm(cache.path(submit(f"{site.url}/a.gguf")))
    assert cache.path(submit(f"{site.url}/a.gguf")).read_bytes() == b"weights"
    assert any("cached copy of a.gguf no longer has its SHA-256" in line for line in submit.said)


def test_a_resumed_download_whose_first_half_rotted_starts_again(site, submit, cache):
    site.files["/a.gguf"], sha256 = b"weights", hashlib.sha256(b"weights").hexdigest()
    cache.place("downloads", (sha256,)).mkdir()
    (cache.place("downloads", (sha256,)) / "body").write_bytes(b"WEI")
    assert cache.path(submit(f"{site.url}/a.gguf", sha256)).read_bytes() == b"weights"


def test_a_file_overwritten_while_it_is_cached_and_then_restored_is_refused(
    submit, cache, write, monkeypatch
):
    path, copy = write("a.gguf", b"weights"), cache_module.checked_copy

    def overwritten(*arguments):
        flip(path)
        try:
            copy(*arguments)
        finally:
            flip(path)

    with monkeypatch.context() as patch:
        patch.setattr(cache_module, "checked_copy", overwritten)
        with pytest.raises(UserError, match=r"a\.gguf changed while it was read"):
            submit(path)
    assert cache.path(submit(path)).read_bytes() == b"weights"


@pytest.mark.usefixtures("in_place")
def test_nothing_is_kept_that_was_made_while_its_input_was_overwritten(
    resolver, cache, submit, write, tmp_path
):
    path = write("a.bin", b"weights")
    overwrite = "[ -e once ] || printf $1 1<>a.bin"
    command = f"put() {{ {overwrite}; }}; sleep 0.02; put W; cp {{input}} {{output}}; put w"
    with pytest.raises(UserError, match=r"a\.bin changed while it was read"):
        resolver.prepare(submit(path), command, base=tmp_path)
    (tmp_path / "once").mkdir()
    assert cache.path(resolver.prepare(submit(path), command, base=tmp_path)).read_bytes() == b"weights"


def test_nothing_is_made_from_a_rotten_copy_and_the_next_submit_works(cache, submit, write, tmp_path):
    def prepared():
        return Resolver(cache, print).prepare(submit("a.bin"), "cp {input} {output}", base=tmp_path)

    rot(cache.path(submit(write("a.bin", b"weights"))))
    with pytest.raises(UserError, match=r"cached copy of a\.bin was damaged"):
        prepared()
    assert cache.path(prepared()).read_bytes() == b"weights"


def test_any_artifact_in_the_key_of_a_derived_file_is_checked(resolver, cache, submit, write):
    model = submit(write("a.gguf", b"weights"))
    rot(cache.path(model))
    with pytest.raises(UserError, match="was damaged"):
        resolver.derive(("logits", model.digest), "logits", lambda output: output.write_text("wrong"))


@pytest.mark.usefixtures("in_place")
def test_a_command_may_link_to_its_input(resolver, cache, submit, write, tmp_path):
    made = resolver.prepare(submit(write("a.bin", b"weights")), "ln -L {input} {output}", base=tmp_path)
    assert cache.path(made).read_bytes() == b"weights"


def test_an_archive_overwritten_while_it_is_unpacked_leaves_nothing(submit, cache, tmp_path, monkeypatch):
    with tarfile.open(path := tmp_path / "m.tar", "w", format=tarfile.GNU_FORMAT) as tar:
        member = tarfile.TarInfo("weights")
        member.size = 4
        tar.addfile(member, io.BytesIO(b"good"))

    def overwritten(*arguments):
        tamper(path, tarfile.BLOCKSIZE)
        archives.unpack(*arguments)
        flip(path, tarfile.BLOCKSIZE)

    monkeypatch.setattr(cache_module, "IN_PLACE_BYTES", 100)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "unpack", overwritten)
        with pytest.raises(UserError, match=r"m\.tar changed while it was read"):
            submit(path)
    assert cache.files(submit(path))["weights"].read_bytes() == b"good"


def test_a_conda_build_is_not_made_again_from_the_package_that_rotted_with_it(cache, tmp_path, monkeypatch):
    package = tmp_path / "package"

    def install(self, prefix, cache, *, afresh):
        if afresh or not package.exists():
            package.unlink(missing_ok=True)
            package.write_text("#!/bin/sh")
            package.chmod(0o755)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin/tool").hardlink_to(package)
        return "tool", "conda:tool==1=0"

    def build():
        resolver = Resolver(cache, print)
        return resolver.build("conda:tool==1", base=tmp_path, sha256=None, target=HOST, programs=["tool"])

    monkeypatch.setattr(CondaSource, "install", install)
    first = build()
    tamper(cache.files(first)["bin/tool"], 5)
    assert package.read_text() != "#!/bin/sh"
    assert build() == first


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_rotten_copy_never_reaches_the_shared_store(scheme, cache, submit, write, tmp_path):
    store, theirs = SharedStore(f"{scheme}{tmp_path}/store"), Cache(tmp_path / "theirs")
    model = submit(write("a.gguf", bytes(3 << 20)))
    rot(cache.path(model))
    with pytest.raises(UserError, match="did not have the SHA-256"):
        store.upload(model, cache)
    assert store.collect_garbage(set(), 0, True) < 1000
    with_intact_files(cache, [model], lambda: store.upload(model, cache), print)
    store.download(model, theirs)
    assert theirs.path(model).read_bytes() == bytes(3 << 20)


def test_a_worker_replaces_its_damaged_copy_from_the_shared_store(cache, submit, write, tmp_path):
    model = submit(write("a.gguf", b"weights"))
    SharedStore(str(tmp_path / "store")).upload(model, cache)
    host = Host(Settings(home=tmp_path / "worker", artifact_url=str(tmp_path / "store")))
    host.obtain([model], print)
    tamper(host.cache.path(model))
    host.obtain([model], print)
    assert host.cache.path(model).read_bytes() == b"weights"
