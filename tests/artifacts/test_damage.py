import io
import json
import os
import stat
import subprocess
import sys
import tarfile
import zipfile

import pytest

from farm.artifacts.resolver import Resolver
from farm.lab import tools
from farm.model.errors import UserError
from tests.lab.fixtures import skip_where_unavailable

GBK = os.fsdecode("说明".encode("gbk"))
SPELLED = "%CB%B5%C3%F7"
FULL_DISK = """
import contextlib, itertools, shutil
from pathlib import Path
from farm.artifacts.cache import Cache
from farm.artifacts.shared import SharedStore
Path("a").write_bytes(bytes(50_000))
cache, store = Cache(Path("disk/cache")), SharedStore("disk/store")
store.upload(cache.add_file(Path("a").absolute(), name="a"), cache)
shutil.rmtree("disk/cache/locks"), shutil.rmtree("disk/cache/scratch")
names = itertools.count()
for place in (cache, store):
    for size in (1 << 20, 0):
        with contextlib.suppress(OSError):
            while True:
                Path(f"disk/{next(names)}").write_bytes(bytes(size))
    assert shutil.disk_usage("disk").free == 0
    assert place.collect_garbage((), 0, False) > 50_000 and shutil.disk_usage("disk").free > 50_000
"""


def test_a_name_that_is_no_utf8_is_spelled_in_text(model, resolver, cache, write, tmp_path):
    write(f"{GBK}/{GBK}.txt"), write(f"{GBK}/{GBK}.gguf", b"weights")
    with tarfile.open(tmp_path / f"{GBK}.tar", "w") as tar:
        tar.add(tmp_path / GBK, GBK)
    (match,) = resolver.glob("*/*.gguf", base=tmp_path)
    for source in (GBK, f"{GBK}.tar", match):
        found = resolver.as_gguf(model(source))
        assert json.loads(found.model_dump_json())["name"] == f"{SPELLED}.gguf"
        assert cache.path(found).read_bytes() == b"weights"
    write(f"{GBK}/{SPELLED}.txt")
    with pytest.raises(UserError, match="Rename one"):
        model(GBK)


def test_a_tars_hard_link_must_lead_to_one_of_its_files(model, cache, tmp_path):
    for target in ("file", "gone"):
        with tarfile.open(tmp_path / f"{target}.tar", "w") as tar:
            file, link = tarfile.TarInfo("./file"), tarfile.TarInfo("link")
            file.size, link.type, link.linkname = 1, tarfile.LNKTYPE, target
            tar.addfile(file, io.BytesIO(b"x")), tar.addfile(link)
    assert list(cache.files(model("file.tar"))) == ["file", "link"]
    with pytest.raises(UserError, match=r"gone\.tar holds 'link', a hard link to 'gone'"):
        model("gone.tar")


@pytest.mark.parametrize(("name", "target"), [("l", b"a\0b"), ("l", b""), ("l", b"a" * 9000), ("f/l", b"a")])
def test_a_zip_with_an_impossible_link_is_refused(model, tmp_path, name, target):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        link = zipfile.ZipInfo(name)
        link.external_attr = stat.S_IFLNK << 16
        zipped.writestr("f", b"x"), zipped.writestr(link, target)
    with pytest.raises(UserError, match=r"a\.zip"):
        model("a.zip")


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "binary": lambda path: path.write_bytes(b"\xff\0\xfe"),
    "other json": lambda path: path.write_bytes(b'{"entries": []}'),
    "folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_file_changes_no_result(publish, site, cache, write, tmp_path, damage):
    def submit():
        resolver = Resolver(cache, print)
        sources = ("local", "hf:org/repo/a.gguf")
        models = [resolver.as_gguf(resolver.model(each, base=tmp_path, sha256=None)) for each in sources]
        return [(each, resolver.model_facts(each), cache.path(each).read_bytes()) for each in models]

    write("local/a.gguf"), publish("a.gguf")
    before = submit()
    for path in cache.root.glob("notes/*.sha256"):
        path.unlink()  # As an earlier version left the cache.
    for pattern in ("notes/*", "locks/*", "artifacts/*/manifest.json"):
        for path in cache.root.glob(pattern):
            DAMAGE[damage](path)
    assert submit() == before


def test_a_note_with_one_wrong_digit_is_not_believed(cache):
    cache.remember(["facts"], '{"layers": 30}')
    cache.place("notes", ["facts"]).write_text('{"layers": 31}')
    assert cache.recall(["facts"], json.loads) is None


def test_an_artifact_is_on_the_disk_before_it_gets_its_name(cache, write, monkeypatch):
    synced = {}
    monkeypatch.setattr(
        os,
        "fsync",
        lambda file: synced.setdefault(os.fstat(file).st_ino, any(cache.root.glob("artifacts/*"))),
    )
    cache.add_file(write("a.gguf"), name="a.gguf")
    assert [synced[path.stat().st_ino] for path in cache.root.glob("artifacts/*/**/*")] == [False] * 3


def test_garbage_is_collected_with_no_free_byte_or_inode(tmp_path):
    with skip_where_unavailable():
        tools.require_namespaces()
    script = 'mkdir disk && mount -t tmpfs -o size=512k,nr_inodes=64 disk disk && exec "$0" -c "$1"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable, FULL_DISK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
