import io
import json
import os
import shutil
import tarfile
import zipfile

import pytest

from farm.artifacts.resolver import Resolver
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from tests.real import HOST, PROGRAMS

SCRIPT = b"#!/bin/sh\necho ran\n"
SERVER = DeviceFacts(platform="ascend", arch="aarch64", glibc="2.28")


@pytest.fixture
def build(resolver, tmp_path):
    def build(source, programs=("tool",), target=HOST, sha256=None, resolver=resolver):
        return resolver.build(str(source), base=tmp_path, sha256=sha256, target=target, programs=programs)

    return build


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:]) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def test_a_single_program_becomes_a_folder_of_one(build, resolver, cache, write):
    artifact = build(write("my tool", SCRIPT))
    assert (artifact.name, artifact.is_file, list(cache.files(artifact))) == ("my tool", False, ["my tool"])
    assert resolver.run_on_host(artifact, "my tool", []).stdout == b"ran\n"


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz", ".tar.xz"])
@pytest.mark.parametrize("folder", ["", "top/", "top/bin/", "top/build/bin/"])
def test_programs_in_an_archive_are_found_and_can_run(build, resolver, tmp_path, suffix, folder):
    members = {f"{folder}tool": SCRIPT, f"{folder[:4]}LICENSE": b""}
    artifact = build(pack(tmp_path / f"release{suffix}", members))
    assert (artifact.name, resolver.run_on_host(artifact, "tool", []).stdout) == ("release", b"ran\n")


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
def test_an_archive_member_outside_its_folder_is_refused(build, tmp_path, suffix):
    with pytest.raises(UserError, match="no plain file inside the archive"):
        build(pack(tmp_path / f"a{suffix}", {"../tool": SCRIPT}))


def test_a_zipped_link_to_a_file_outside_is_refused(build, write, tmp_path):
    link = zipfile.ZipInfo("tool")
    link.external_attr = 0o120777 << 16
    with pytest.raises(UserError, match="no plain file inside the archive"):
        build(pack(tmp_path / "a.zip", {link: str(write("private"))}))


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_truncated_archive_is_named(build, write, tmp_path, name):
    whole = pack(tmp_path / name, {"tool": SCRIPT}).read_bytes()
    with pytest.raises(UserError, match=f"cannot unpack {name}"):
        build(write(name, whole[:60]))


def test_a_mistyped_path_gets_the_nearest_name(build, write):
    write("build-android/tool")
    with pytest.raises(UserError, match="Did you mean build-android"):
        build("build-andriod")


def test_a_bin_folder_brings_only_the_libraries_and_programs_needed(llama_bin, cache, build, tmp_path):
    prefix = shutil.copytree(llama_bin.parent, tmp_path / "env", copy_function=os.symlink)
    names = set(cache.files(build(prefix / "bin", programs=["llama-bench", "absent"])))
    assert {name for name in names if name.startswith("bin/")} == {"bin/llama-bench", "bin/llama-quantize"}
    assert "lib/libllama.so.0" in names
    assert "lib/libmtmd.so.0" not in names


@pytest.mark.parametrize("version", [9222, 5649])
def test_a_conda_build_runs_a_prompt_long_enough_for_blas(real_resolver, smollm_q4_0, build, version):
    llama = build(f"conda:llama.cpp=={version}", PROGRAMS, resolver=real_resolver)
    arguments = ["-m", str(smollm_q4_0), "-p", "128", "-n", "0", "-r", "1", "-t", "1", "-o", "json"]
    done = real_resolver.run_on_host(llama, "llama-bench", arguments)
    assert json.loads(done.stdout)[0]["avg_ts"] > 0
    assert llama.origin.startswith(f"conda:llama.cpp=={version}=cpu")


@pytest.fixture
def publish(site, tmp_path, monkeypatch):
    """Puts a package for ARM on a mirror."""
    monkeypatch.setenv("FARM_CONDA_CHANNEL", site.url.replace("//", "//me:hunter2@") + "/mirror")
    site.files["/mirror/noarch/repodata.json"] = b'{"packages": {}}'
    packages = {}

    def publish(version, glibc="2.17"):
        name = f"tool-{version}-0.tar.bz2"
        index = {
            "name": "tool",
            "version": version,
            "build": "0",
            "build_number": 0,
            "subdir": "linux-aarch64",
        }
        packages[name] = index | {"depends": [f"__glibc >={glibc}"]}
        members = {
            "info/index.json": json.dumps(index).encode(),
            "info/files": b"bin/tool",
            "bin/tool": SCRIPT,
        }
        site.files[f"/mirror/linux-aarch64/{name}"] = pack(tmp_path / name, members).read_bytes()
        site.files["/mirror/linux-aarch64/repodata.json"] = json.dumps({"packages": packages}).encode()

    return publish


def test_conda_solves_for_the_device_and_refreshes_only_when_asked(build, cache, site, publish):
    publish("1"), publish("3", glibc="2.39")
    assert build("conda:tool", target=SERVER).origin == "conda:tool==1=0"
    publish("2")
    assert build("conda:tool", target=SERVER).origin == "conda:tool==1=0"
    newest = build("conda:tool", target=SERVER, resolver=Resolver(cache, print, refresh=True))
    assert newest.origin == "conda:tool==2=0"
    assert build(newest.origin, target=SERVER).digest == newest.digest


@pytest.mark.parametrize(
    ("source", "message"), [("conda:tool==7", "fits linux-aarch64"), ("conda:==[", "is not valid")]
)
def test_a_bad_conda_spec_is_explained(build, publish, source, message):
    publish("1")
    with pytest.raises(UserError, match=message):
        build(source, target=SERVER)


def test_a_missing_conda_mirror_is_named_without_its_password(build, site, publish):
    site.files.clear()
    with pytest.raises(UserError, match="FARM_CONDA_CHANNEL") as caught:
        build("conda:tool", target=SERVER)
    assert "hunter2" not in str(caught.value)


def test_conda_is_refused_for_a_phone(build):
    phone = DeviceFacts(platform="android", system="android", arch="aarch64", model="PJZ110")
    with pytest.raises(UserError, match="GNU C library, which PJZ110 does not have"):
        build("conda:llama.cpp", target=phone)
