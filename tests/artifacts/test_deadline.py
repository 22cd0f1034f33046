import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from farm.artifacts.resolver import Resolver
from farm.model.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

HANGS = "sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! >draft; mv draft pids; wait"
SUBMIT = """
import signal, sys
from pathlib import Path
from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
signal.signal(signal.SIGINT, signal.default_int_handler)
resolver = Resolver(Cache(Path("cache")), print)
resolver.prepare(resolver.model("a.gguf", base=Path(), sha256=None), sys.argv[1], base=Path())
"""


def soon(cache, seconds=0.2):
    return Resolver(cache, print, deadline=time.monotonic() + seconds)


def living(folder):
    commands = [Path("/proc", pid, "cmdline") for pid in (folder / "pids").read_text().split()]
    return [path for path in commands if os.access(path, os.R_OK) and path.read_bytes()]


def test_a_prepare_that_hangs_ends_at_the_deadline_with_all_that_it_started(cache, model, write, tmp_path):
    artifact = model(write("a.gguf"))
    with pytest.raises(UserError, match=r"deadline passed.*'prepare' command of a\.gguf"):
        soon(cache, 1).prepare(artifact, f"trap '' TERM; {HANGS}", base=tmp_path)
    assert living(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_prepare_ends_with_farm(write, tmp_path, number):
    write("a.gguf")
    with subprocess.Popen([sys.executable, "-c", SUBMIT, HANGS], cwd=tmp_path) as farm:
        while not (tmp_path / "pids").exists():
            assert farm.poll() is None
            time.sleep(0.02)
        assert len(living(tmp_path)) == 3
        farm.send_signal(number)
    until = time.monotonic() + 30
    while living(tmp_path) and time.monotonic() < until:
        time.sleep(0.02)
    assert living(tmp_path) == []


def test_a_builds_program_ends_at_the_deadline(cache, write):
    build = cache.add_folder({"tool": write("tool", b"#!/bin/sh\nsleep 600")}, name="b", executables=["tool"])
    with pytest.raises(UserError, match="deadline passed, so farm stopped tool"):
        soon(cache).run_on_host(build, "tool", [])


@pytest.mark.parametrize(
    "sent", [b"", b"HTTP/1.0 200 OK\r\n\r\nhalf", b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhalf"]
)
def test_a_silent_download_ends_at_the_deadline(site, cache, sent):
    site.stalls["/a.gguf"] = sent
    with pytest.raises(UserError, match="deadline passed"):
        soon(cache, 0.4).model(f"{site.url}/a.gguf", base=cache.root, sha256=None)


def test_a_pause_past_the_deadline_is_not_begun(site, cache, pauses):
    site.refusals["/a.gguf"] = [(429, {"Retry-After": "600"})]
    with pytest.raises(UserError, match="past the deadline"):
        soon(cache, 300).model(f"{site.url}/a.gguf", base=cache.root, sha256=None)
    assert pauses == []


def test_waiting_for_another_submit_ends_at_the_deadline(resolver, cache):
    with pytest.raises(UserError, match="waiting for another submit"):
        resolver.derive(["key"], "a", lambda _: soon(cache).derive(["key"], "a", Path.touch))
