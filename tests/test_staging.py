import hashlib
import random
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.lab import Lab
from farm.model.device import Device
from farm.model.errors import DeviceBusyError, DeviceError, UserError
from tests.artifacts.rot import flip, rot
from tests.real import HOST
from workers.slot_lock import hold_slots
from workers.staging import Stager, cksum, copies, device_paths, list_on_device
from workers.transports.protocol import connect, never

AWKWARD = "模型 a,b 'c' \"d\" $(touch pwned) `x` \\e;"
MB = 1 << 20


class Watched:
    """A real transport that counts its calls, and lets a test spoil what it pushed."""

    def __init__(self, transport):
        self.inner = transport
        self.runs = 0
        self.pushed = []
        self.before_push = self.after_push = lambda files: None

    def run(self, script, **options):
        self.runs += 1
        return self.inner.run(script, **options)

    def push(self, files, **options):
        self.pushed += [path for _, path in files]
        self.before_push(files)
        try:
            self.inner.push(files, **options)
        finally:
            self.after_push(files)

    def login_argv(self):
        return self.inner.login_argv()


class Bench:
    def __init__(self, transport, root, host):
        self.transport = Watched(transport)
        self.root, self.folder, self.host = root, f"{root}/farm", host
        self.resolver = Resolver(Cache(host / "cache"), print)
        self.stager = Stager(self.transport, self.folder, self.resolver.cache)

    def stage(self, *artifacts, stop=never):
        return self.stager.stage(artifacts, stop=stop, progress=print)

    def sh(self, script, *words):
        done = self.transport.inner.run(script.format(*map(shlex.quote, words)))
        assert done.exit_status == 0, done.stderr
        return done.stdout

    def exists(self, path):
        return self.sh("if [ -e {} ]; then echo yes; fi", path) == b"yes\n"

    def model(self, name, content):
        (self.host / name).write_bytes(content)
        return self.source(name)

    def source(self, source):
        return self.resolver.model(source, base=self.host, sha256=None)

    def folder_of(self, name, files):
        for path, content in files.items():
            (self.host / name / path).parent.mkdir(parents=True, exist_ok=True)
            (self.host / name / path).write_bytes(content)
        return self.source(name)


def reach(lab, handle):
    entry = handle.inventory_entry()
    if entry["transport"] == "adb":
        entry = entry | {"adb_server": f"127.0.0.1:{lab.adb_port}"}
    return closing(connect(Device(**entry)))


@pytest.fixture(scope="module", params=["local", "adb", "ssh"])
def device(request, tmp_path_factory):
    if request.param == "local":
        with closing(connect(Device(transport="local"))) as transport:
            yield transport, str(tmp_path_factory.mktemp("device"))
        return
    request.getfixturevalue("lab_tools")
    with Lab() as lab:
        handle = lab.add_phone("phone") if request.param == "adb" else lab.add_server("server")
        with reach(lab, handle) as transport:
            home = transport.run("echo $HOME").stdout.decode().strip()
            yield transport, "/data/local/tmp" if request.param == "adb" else home


@pytest.fixture
def bench(device, tmp_path):
    transport, root = device
    return Bench(transport, f"{root}/{tmp_path.name}", tmp_path)


@pytest.fixture
def small_phone(lab, tmp_path):
    with reach(lab, lab.add_phone("phone", data_size=10 * MB)) as transport:
        yield Bench(transport, "/data/local/tmp", tmp_path)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def test_an_awkward_name_is_staged_under_a_safe_one_with_its_extension(bench):
    [staged] = bench.stage(bench.model(f"gemma {AWKWARD}.gguf", b"weights"))
    assert re.fullmatch(r"[\w./-]+/gemma[\w.-]*\.gguf", staged.path.removeprefix(bench.folder), re.ASCII)
    assert bench.sh("cat {}", staged.path) == b"weights"
    assert not bench.exists(f"{bench.folder}/pwned")


def test_a_program_that_lost_its_x_bit_runs_again(bench):
    (bench.host / "build").mkdir()
    (bench.host / "build/engine").write_text("#!/bin/sh\necho ran\n")
    (bench.host / "build/engine").chmod(0o755)
    build = bench.resolver.build("build", base=bench.host, sha256=None, target=HOST, programs=["engine"])
    [staged] = bench.stage(build)
    bench.sh("chmod 644 {}/engine", staged.programs)
    bench.stage(build)
    assert bench.sh("{}/engine", staged.programs) == b"ran\n"


def test_a_disk_that_an_engine_filled_is_freed_but_for_slots_in_use(small_phone):
    phone, transport = small_phone, small_phone.transport.inner
    fill = "cd {0}; mkdir -p work/{1}; cat /dev/zero >work/{1}/junk; true"
    with hold_slots(transport, phone.folder, ["npu2"], "store", 1):
        phone.sh("cd {}; mkdir -p work/npu2; echo kept >work/npu2/file", phone.folder)
        phone.sh(fill, phone.folder, "npu0")
        with hold_slots(transport, phone.folder, ["npu0"], "store", 2):
            phone.sh(fill, phone.folder, "npu1")
            [staged] = phone.stage(phone.model("model.gguf", noise(MB)))
        assert phone.exists(staged.path)
        assert phone.exists(f"{phone.folder}/work/npu2/file")


def test_a_lock_is_taken_whichever_of_its_writes_meets_the_full_disk(small_phone):
    phone, transport = small_phone, small_phone.transport.inner
    fill = "cd {0}; mkdir -p work/main; head -c {1} /dev/zero >room; cat /dev/zero >work/main/junk; rm room"
    for token, free_pages in enumerate(range(5), 1):
        phone.sh("mkdir -p {}/locks/main", phone.folder)
        phone.sh(fill, phone.folder, str(free_pages * 4096))
        with hold_slots(transport, phone.folder, ["main"], "store", token):
            assert not phone.exists(f"{phone.folder}/work/main/junk")


def test_names_inside_a_folder_are_kept(bench):
    files = {f"{AWKWARD}/{AWKWARD}": b"one", "-rf": b"two", "a|b": b"", "twin": b"two"}
    folder = bench.folder_of(AWKWARD, files)
    [staged] = bench.stage(folder)
    assert {name: bench.sh("cat {}", f"{staged.path}/{name}") for name in files} == files
    bench.transport.pushed.clear()
    bench.stage(folder)
    assert bench.transport.pushed == []


def test_a_staged_build_runs(bench):
    bench.folder_of("build", {"bin/tool": b"#!/bin/sh\necho ran", "lib/libx.so": b"x"})
    build = bench.resolver.build("build/bin", base=bench.host, sha256=None, target=HOST, programs=["tool"])
    [staged] = bench.stage(build)
    assert bench.sh("[ -x {0} ] && sh {0}", f"{staged.programs}/tool") == b"ran\n"
    assert staged.libraries == (f"{staged.path}/lib", f"{staged.path}/bin")


def test_staging_again_is_one_command_and_no_copy(bench):
    bench.sh("mkdir -p {0} && echo here >{0}/there.gguf", bench.root)
    artifacts = (
        bench.model("a.gguf", b"a"),
        bench.folder_of("many", {f"{n % 5}/{n}": b"%d" % n for n in range(500)}),
        bench.source(f"device:{bench.root}/there.gguf"),
    )
    first = bench.stage(*artifacts)
    bench.transport.runs, bench.transport.pushed = 0, []
    assert bench.stage(*artifacts) == first
    assert (bench.transport.runs, bench.transport.pushed) == (1, [])


def test_the_same_content_under_another_name_is_not_copied_again(bench):
    bench.stage(bench.model("a.gguf", b"same"), bench.folder_of("x", {"f": b"1"}))
    file, folder = bench.stage(bench.model("b.gguf", b"same"), bench.folder_of("y", {"f": b"1"}))
    assert (Path(file.path).name, Path(folder.path).name) == ("b.gguf", "y")
    assert bench.sh("cat {} {}/f", file.path, folder.path) == b"same1"
    assert len(bench.transport.pushed) == 2


@pytest.mark.parametrize("harm", ["rm {}", "true >{}", "printf WEIGHTS >{}", "rm {0}; mkdir {0}"])
def test_only_a_file_harmed_on_the_device_is_copied_again(bench, harm):
    folder = bench.folder_of("model", {"weights": b"weights", "config": b"config"})
    [staged] = bench.stage(folder)
    bench.sh(harm, f"{staged.path}/weights")
    bench.transport.pushed.clear()
    bench.stage(folder)
    assert bench.sh("cat {}/weights", staged.path) == b"weights"
    assert len(bench.transport.pushed) == 1


def test_a_model_that_changed_on_the_host_since_it_was_last_staged_is_not_copied(bench, monkeypatch):
    monkeypatch.setattr("farm.artifacts.cache.IN_PLACE_BYTES", 1)
    model = bench.model("a.gguf", b"weights")
    [staged] = bench.stage(model)
    bench.sh("rm {}", staged.path)
    (bench.host / "a.gguf").write_bytes(b"other weights")
    with pytest.raises(UserError, match="was changed"):
        bench.stage(model)


@pytest.mark.parametrize("size", [100, copies.WHOLE_CHECK_BYTES + 1], ids=["hashed", "sampled"])
@pytest.mark.parametrize("harm", ["printf X | dd of={} bs=1 seek=50 conv=notrunc", "echo cut >{}"])
def test_a_damaged_copy_is_never_taken_for_whole(bench, size, harm):
    model = bench.model("a.gguf", bytes(size))
    bench.transport.after_push = lambda files: bench.sh(harm, files[0][1])
    with pytest.raises(DeviceError, match="arrived damaged"):
        bench.stage(model)
    bench.transport.after_push = lambda files: None
    [staged] = bench.stage(model)
    assert bench.sh("sha256sum {}", staged.path)[:64].decode() == model.digest


def test_a_copy_that_vanished_is_not_blamed_on_the_devices_tools(bench):
    bench.transport.after_push = lambda files: bench.sh("rm {}", files[0][1])
    with pytest.raises(DeviceError, match="arrived damaged"):
        bench.stage(bench.model("a.gguf", b"weights"))


def test_a_device_without_cksum_is_not_said_to_damage_copies(bench, monkeypatch):
    script = cksum.script
    monkeypatch.setattr(cksum, "script", lambda *each: script(*each).replace("cksum ", "no-such-tool "))
    with pytest.raises(UserError, match="no working cksum"):
        bench.stage(bench.model("a.gguf", b"weights"))


# The byte that is harmed lies in none of a large file's samples.
SIZES = pytest.mark.parametrize(("size", "at"), [(100, 50), (9 * MB, 100_000)], ids=["small", "large"])


@SIZES
def test_a_model_overwritten_while_it_is_sent_never_stays_on_the_device(bench, monkeypatch, size, at):
    monkeypatch.setattr("farm.artifacts.cache.IN_PLACE_BYTES", 1)
    model = bench.model("a.gguf", bytes(size))
    bench.transport.before_push = bench.transport.after_push = lambda _: flip(bench.host / "a.gguf", at)
    with pytest.raises(UserError, match=r"a\.gguf changed while it was read"):
        bench.stage(model)
    assert bench.sh("find {}/artifacts -name a.gguf", bench.folder) == b""
    bench.transport.before_push = bench.transport.after_push = lambda _: None
    [staged] = bench.stage(bench.source("a.gguf"))
    assert bench.sh("sha256sum {}", staged.path)[:64].decode() == model.digest


@SIZES
def test_rotten_copies_in_the_cache_are_replaced_by_their_originals_as_they_are_sent(bench, size, at):
    folder = bench.folder_of("model", {"a": bytes(size), "b": noise(size), "c": b"c"})
    files = bench.resolver.cache.files(folder)
    rot(files["a"], at), rot(files["b"], at)
    [staged] = bench.stage(folder)
    hashes = bench.sh("cd {} && sha256sum a b c", staged.path).decode().split()[::2]
    assert hashes == [entry.sha256 for entry in bench.resolver.cache.manifest(folder).entries]


def test_a_rotten_copy_with_no_original_is_dropped_and_the_next_submit_makes_it_again(bench):
    def made():
        return bench.resolver.derive(["key"], "a.gguf", lambda output: output.write_bytes(b"weights"))

    rot(bench.resolver.cache.path(model := made()))
    with pytest.raises(UserError, match=r"cached copy of a\.gguf was damaged"):
        bench.stage(model)
    assert bench.sh("cat {}", bench.stage(made())[0].path) == b"weights"


@pytest.mark.parametrize(
    ("change", "copies_made"),
    [
        ("rm {home}/checked", 0),
        ("rm {home}/checked; {damage}", 1),
        ("sleep 0.02; {damage}", 1),
    ],
    ids=["an older farm's, intact", "an older farm's, damaged", "damaged with its time put back"],
)
def test_a_copy_that_nothing_vouches_for_is_hashed_on_the_device_once(bench, change, copies_made):
    model = bench.model("a.gguf", bytes(9 * MB))
    [staged] = bench.stage(model)
    damage = "printf X | dd of={0} bs=1 seek=100000 conv=notrunc; TZ=UTC0 touch -t 200001010000.00 {0}"
    bench.sh(change.format(home="{1}", damage=damage), staged.path, str(Path(staged.path).parents[1]))
    bench.transport.pushed.clear()
    bench.stage(model)
    assert len(bench.transport.pushed) == copies_made
    assert bench.sh("sha256sum {}", staged.path)[:64].decode() == model.digest
    bench.transport.runs = 0
    bench.stage(model)
    assert bench.transport.runs == 1


def test_a_stopped_copy_is_made_again_and_leaves_nothing_behind(bench):
    model = bench.model("a.gguf", noise(MB))
    with pytest.raises(DeviceError, match="stopped"):
        bench.stage(model, stop=lambda: bool(bench.transport.pushed))
    [staged] = bench.stage(model)
    assert bench.sh("cat {}", staged.path) == noise(MB)
    assert bench.sh("ls {}/incoming", bench.folder) == b""


def test_slots_that_want_one_model_at_once_copy_it_once(bench):
    model = bench.model("a.gguf", noise(MB))
    with ThreadPoolExecutor() as pool:
        paths = set(pool.map(lambda _: bench.stage(model)[0].path, range(4)))
    assert [bench.sh("cat {}", path) for path in paths] == [noise(MB)]
    assert len(bench.transport.pushed) == 1


def test_a_split_model_is_staged_as_its_first_part_beside_the_others(bench):
    (bench.host / "a, b-00002-of-00002.gguf").write_bytes(b"2")
    [staged] = bench.stage(bench.model("a, b-00001-of-00002.gguf", b"1"))
    assert bench.sh("cat {} {}", staged.path, staged.path.replace("00001-of", "00002-of")) == b"12"
    assert "," not in staged.path


@pytest.mark.parametrize("name", ["plain.gguf", f"{AWKWARD}.gguf", f"{AWKWARD}/plain.gguf"])
def test_a_file_on_the_device_is_hashed_there_and_again_when_it_changes(bench, name):
    path = f"{bench.root}/{name}"
    for content in ("one", "two"):
        bench.sh("mkdir -p {} && printf {} >{}", str(Path(path).parent), content, path)
        [staged] = bench.stage(bench.source(f"device:{path}"))
        assert staged.artifact.digest == hashlib.sha256(content.encode()).hexdigest()
        assert (staged.artifact.is_file, staged.artifact.size) == (True, 3)
        assert re.fullmatch(r"[\w./-]+\.gguf", staged.path, re.ASCII)
        assert bench.sh("cat {}", staged.path) == content.encode()
    assert bench.transport.pushed == []


def test_a_file_on_the_device_is_hashed_again_even_if_its_time_was_put_back(bench):
    path, digests = f"{bench.root}/a.gguf", set()
    for content in ("one", "two"):
        script = "sleep 0.02; mkdir -p {0} && printf {1} >{2} && touch -t 202001010000 {2}"
        bench.sh(script, bench.root, content, path)
        digests.add(bench.stage(bench.source(f"device:{path}"))[0].artifact.digest)
    assert len(digests) == 2


def test_a_folder_on_the_device_stands_for_its_one_gguf_model(bench):
    folder = f"{bench.root}/{AWKWARD}"
    bench.sh("mkdir -p {0} && cd {0} && touch mmproj-f16.gguf && printf 2 >m-00002-of-00002.gguf", folder)
    model = bench.resolver.as_gguf(bench.source(f"device:{folder}"))
    [listed] = list_on_device(bench.transport, f"device:{folder}/m-*")
    for each in (model, bench.source(listed)):
        with pytest.raises(UserError, match=r"its part m-00001-of-00002\.gguf is missing"):
            bench.stage(each)
    bench.sh("printf 1 >{}/m-00001-of-00002.gguf", folder)
    [staged] = bench.stage(model)
    assert (staged.artifact.name, staged.artifact.size) == ("m-00001-of-00002.gguf", 2)
    assert bench.sh("cat {} {}", staged.path, staged.path.replace("00001-of", "00002-of")) == b"12"
    bench.sh("touch {}/other.gguf", folder)
    with pytest.raises(UserError, match="holds 2 GGUF models"):
        bench.stage(model)


def test_a_huge_file_on_the_device_gets_a_fingerprint_that_follows_its_content(bench, monkeypatch):
    monkeypatch.setattr(device_paths, "WHOLE_HASH_BYTES", 2)
    digests = set()
    for name in ("one", "two"):
        path = f"{bench.root}/{name}"
        bench.sh("mkdir -p {0} && printf {1} >{2} && touch -t 202001010000 {2}", bench.root, name, path)
        digests.add(bench.stage(bench.source(f"device:{path}"))[0].artifact.digest)
    assert len(digests) == 2


def test_a_bin_folder_on_the_device_gets_its_sibling_lib(bench):
    root = f"{bench.root}/{AWKWARD}"
    bench.sh("mkdir -p {0}/bin {0}/lib && echo a >{0}/bin/tool && echo b >{0}/lib/libx.so", root)
    build = bench.source(f"device:{root}/bin")
    [before] = bench.stage(build)
    assert bench.sh("cat {}/tool {}/libx.so", before.programs, before.libraries[0]) == b"a\nb\n"
    bench.sh("echo rebuilt >{}/lib/libx.so", root)
    assert bench.stage(build)[0].artifact.digest != before.artifact.digest


def test_a_missing_device_path_is_the_users_to_mend(bench):
    with pytest.raises(UserError, match=r"/no/such\.gguf does not exist"):
        bench.stage(bench.source("device:/no/such.gguf"))


def test_only_wildcards_are_special_in_a_device_pattern(bench):
    folder = f"{bench.root}/{AWKWARD} {{a,b}}"
    bench.sh("mkdir -p {0} && cd {0} && touch 'a 1.gguf' b2.gguf c3.gguf a.txt", folder)
    found = list_on_device(bench.transport, f"device:{folder}/[!c]*.ggu?")
    assert found == [f"device:{folder}/a 1.gguf", f"device:{folder}/b2.gguf"]
    assert list_on_device(bench.transport, f"{folder}/*.none") == []


def test_a_filling_device_loses_the_least_recently_used_artifact_only(small_phone):
    a, b, c, d = (small_phone.model(f"{n}.gguf", noise(3 * MB, n)) for n in range(4))
    paths = [small_phone.stage(each)[0].path for each in (a, b, c)]
    others = [f"{small_phone.folder}/work/log", f"{small_phone.root}/theirs"]
    small_phone.sh("mkdir {}/work && touch {} {}", small_phone.folder, *others)
    small_phone.stage(a)
    paths += [small_phone.stage(d)[0].path]
    assert [small_phone.exists(path) for path in paths + others] == [True, False, True, True, True, True]


def test_what_cannot_fit_is_refused_with_the_sizes_and_evicts_nothing(small_phone):
    [old] = small_phone.stage(small_phone.model("old.gguf", noise(MB)))
    with pytest.raises(UserError, match=r"big.gguf needs 12.6 MB .* 9.4 MB is free"):
        small_phone.stage(small_phone.model("big.gguf", bytes(12 * MB)))
    assert small_phone.exists(old.path)


def test_what_another_slot_is_using_is_not_evicted_until_it_lets_go(small_phone):
    theirs, ours = (small_phone.model(f"{n}.gguf", noise(6 * MB, n)) for n in range(2))
    with hold_slots(small_phone.transport.inner, small_phone.folder, ["npu0"], "store", 1):
        [used] = small_phone.stage(theirs)
        with pytest.raises(DeviceBusyError, match="Another slot"):
            small_phone.stage(ours)
        assert small_phone.exists(used.path)
    with hold_slots(small_phone.transport.inner, small_phone.folder, ["npu1"], "store", 2):
        small_phone.stage(ours)
    assert not small_phone.exists(used.path)


@pytest.mark.parametrize("size", [0, 1, 255, 256, 70_000])
def test_the_hosts_checksum_is_that_of_the_real_cksum(tmp_path, size):
    path = tmp_path / "file"
    path.write_bytes(random.Random(size).randbytes(size))
    assert cksum.of(path.read_bytes()) == subprocess.check_output(["cksum", path], text=True).split()[0]
