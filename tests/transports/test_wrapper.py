import os
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.model.device import Device
from farm.model.errors import DeviceError
from tests.transports.targets import eventually
from workers.transports import wrapper
from workers.transports.local import LocalTransport
from workers.transports.output import HeadAndTail, MarkedStream, WatchdogStream

local = pytest.mark.parametrize("target", ["local"], indirect=True)
outputs = st.lists(st.sampled_from([b"@", b"@ma", b"\n", b"x", b"\0"])).map(b"".join)


@given(outputs, outputs, st.integers(1, 20))
def test_output_is_told_from_noise_wherever_the_stream_is_split(noise, output, size):
    data = noise + b"@mark:start\n" + output + b"@mark:139\n" + noise
    stream = MarkedStream("@mark:")
    assert b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) == output
    assert (stream.exit_status, stream.noise) == (139, noise)


@given(st.lists(st.binary(max_size=20)), st.integers(0, 40))
def test_bounded_output_is_the_head_and_the_tail(pieces, limit):
    kept, whole = HeadAndTail(limit), b"".join(pieces)
    for piece in pieces:
        kept.add(piece)
    assert kept.dropped == max(0, len(whole) - limit)
    assert bytes(kept) == whole[: limit // 2] + whole[limit // 2 + kept.dropped :]


@pytest.mark.parametrize(("missing", "runs"), [(0, True), (1, False)])
def test_a_script_runs_only_if_its_input_arrived_whole(tmp_path, missing, runs):
    wrapped = wrapper.Wrapper(None)
    sent = b"".join(wrapped.input("cat >got", b"whole"))
    # With no watchdog to race it, nothing but the check on the input can hold the script back.
    sent = sent.replace(b"farm_kill $FARM", b": $FARM")
    subprocess.run(
        ["sh", "-c", wrapped.command],
        input=sent[: len(sent) - missing],
        cwd=tmp_path,
        capture_output=True,
        start_new_session=True,
    )
    assert (tmp_path / "got").exists() == runs


@local
def test_a_tree_is_found_through_ps_where_there_is_no_proc(transport, target, monkeypatch):
    monkeypatch.setattr(wrapper, "KILL_FUNCTIONS", wrapper.KILL_FUNCTIONS.replace("-d /proc/self", "-d /no"))
    assert transport.run(target.tree, stop=lambda: target.sleepers() == 6).exit_status is None
    eventually(lambda: not target.sleepers())


@local
def test_bash_can_be_the_shell(transport, target, tmp_path, monkeypatch):
    (tmp_path / "sh").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    transport.silence_limit = 15
    done = transport.run('[ "$BASH_VERSION" ] && cat; ulimit -c 0; kill -SEGV $$', stdin=b"\0in")
    assert (done.exit_status, done.stdout, done.stderr) == (139, b"\0in", b"")
    assert transport.run(target.tree, stop=lambda: target.sleepers() == 6).stderr == b""
    eventually(lambda: not target.sleepers())


@local
def test_strays_are_found_with_a_grep_that_ends_names_with_nul(transport, target, tmp_path, monkeypatch):
    grep = shlex.quote(shutil.which("grep"))
    (tmp_path / "grep").write_text(
        f'#!/bin/sh\ncase $1 in -*z*) exec {grep} -Z "$@"; esac\nexec {grep} "$@"\n'
    )
    (tmp_path / "grep").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    # Only its environment gives this one away.
    script = f"(ulimit -S -m unlimited; setsid {target.sleep} &); {target.sleep}"
    transport.run(script, stop=lambda: target.sleepers() == 2)
    eventually(lambda: not target.sleepers())


def test_a_local_script_gets_the_environment_less_farms_secrets(monkeypatch):
    secret = ["FARM_WEB_TOKEN", "FARM_DATABASE_URL", "FARM_WEBHOOK_URL", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"]
    ordinary = ["CUDA_VISIBLE_DEVICES", "HF_HOME", "AWS_REGION", "TOKENIZERS_PARALLELISM"]
    for name in secret + ordinary:
        monkeypatch.setenv(name, "planted")
    lines = LocalTransport(Device(transport="local")).run("env").stdout.decode().splitlines()
    assert {line.partition("=")[0] for line in lines if line.endswith("=planted")} == set(ordinary)


@given(outputs, st.integers(0, 30), st.integers(1, 20))
def test_an_answer_to_a_heartbeat_may_land_anywhere(output, at, size):
    whole = output + b"@mark:0\n"
    data, stream = whole[:at] + b"@dog:alive\n" + whole[at:], WatchdogStream("@dog:")
    assert b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) == whole


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_local_disk_is_named(tmp_path):
    (tmp_path / "model").write_bytes(b"weights")
    with pytest.raises(DeviceError, match="disk of this computer is full"):
        LocalTransport(Device(transport="local")).push([(tmp_path / "model", "/dev/full")])
