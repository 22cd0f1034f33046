"""What every transport must do."""

import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from farm.model.errors import DeviceError, UserError
from tests.transports.targets import AWKWARD, eventually, remote
from workers.transports.copying import CopyStoppedError
from workers.transports.protocol import DISPOSABLE, ConnectionLostError, never

BINARY = random.Random(0).randbytes(3_000_000)


def test_streams_stay_apart_and_exact(transport):
    done = transport.run("printf 'a\\r\\n\\n @'; printf '\\377b' >&2; exit 3")
    assert (done.exit_status, done.stdout, done.stderr) == (3, b"a\r\n\n @", b"\xffb")
    assert (done.timed_out, done.dropped_bytes) == (False, 0)


def test_exit_statuses_are_true_and_the_wrapper_adds_no_noise(transport):
    statuses = {
        "": 0,
        "true # a comment": 0,
        "exit 255": 255,
        "set -e\nfalse\necho no": 1,
        "ulimit -c 0; exec sh -c 'kill -SEGV $$'": 139,
        "kill -KILL $$": 137,
        "kill -TERM 0; sleep 5": 143,
        "exec >/dev/null 2>&1; exit 4": 4,
        "cat": 0,
        "yes | true": 0,
    }
    for script, status in statuses.items():
        done = transport.run(script)
        assert (done.exit_status, done.stdout, done.stderr) == (status, b"", b""), script


def test_a_broken_script_fails_in_the_words_of_the_shell(transport):
    missing, unparsable = transport.run("no-such-program"), transport.run("echo 'unclosed")
    assert missing.exit_status == 127
    assert b"no-such-program" in missing.stderr
    assert unparsable.exit_status in (1, 2)
    with pytest.raises(UserError, match="NUL"):
        transport.run("echo \0")


def test_a_script_may_list_all_processes(transport):
    done = transport.run("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; echo; echo end", limit=100)
    assert done.stdout.endswith(b"\nend\n")


@pytest.mark.parametrize("stdin", [b"", b"input"])
def test_the_pid_of_a_script_is_that_of_the_program_it_becomes(transport, stdin):
    first, second = transport.run("echo $$; exec sh -c 'echo $$'", stdin=stdin).stdout.split()
    assert first == second


def test_a_long_script_with_awkward_text_arrives_whole(transport):
    text = f"{AWKWARD}\n\t!%s\r"
    script = "n=0\n" + "n=$((n + 1)) # padding\n" * 7000 + f"echo $n; printf %s {shlex.quote(text)}"
    assert transport.run(script).stdout.decode() == f"7000\n{text}"


def test_large_binary_input_passes_through_both_streams(transport, target):
    done = transport.run(f"cd {target.folder}; tee copy; cat copy >&2", stdin=BINARY)
    assert done.stdout == BINARY
    assert done.stderr == BINARY


def test_input_need_not_be_read(transport):
    assert transport.run("echo done", stdin=BINARY).stdout == b"done\n"


def test_output_keeps_its_head_and_tail(transport):
    done = transport.run("echo first; head -c 5000000 /dev/zero; echo final; echo short >&2", limit=12)
    assert (done.stdout, done.stderr, done.dropped_bytes) == (b"first\nfinal\n", b"short\n", 5_000_000)


def test_a_child_left_in_the_background_neither_hangs_the_run_nor_stays(transport, target):
    done = transport.run(f"{target.sleep} & echo done")
    assert (done.exit_status, done.stdout) == (0, b"done\n")
    eventually(lambda: not target.sleepers())


def test_a_timeout_kills_the_whole_tree_and_keeps_the_output(transport, target):
    done = transport.run(f"echo begun; {target.tree}", timeout=0.7)
    assert (done.exit_status, done.timed_out, done.stdout) == (None, True, b"begun\n")
    eventually(lambda: not target.sleepers())


def test_a_timeout_ends_a_script_that_never_stops_printing(transport):
    done = transport.run("yes", timeout=0.3, limit=100)
    assert (done.timed_out, len(done.stdout)) == (True, 100)


@pytest.mark.parametrize("stdin", [b"", BINARY], ids=["no input", "unread input"])
def test_stop_kills_the_whole_tree_and_nothing_else(transport, target, stdin):
    with closing(transport.lines(f"echo up; {target.sleep}", stop=never)) as bystander:
        next(bystander)
        done = transport.run(target.tree, stdin=stdin, stop=lambda: target.sleepers() == 7)
        assert (done.exit_status, done.timed_out) == (None, False)
        eventually(lambda: target.sleepers() <= 1)
        assert target.sleepers() == 1


def test_killing_the_caller_leaves_nothing_on_the_device(target):
    with target.other_process(f"transport.run({target.tree!r})") as caller:
        eventually(lambda: target.sleepers() == 6)
        caller.kill()
        eventually(lambda: not target.sleepers())


@remote
def test_a_cut_link_is_a_loss_that_leaves_nothing_and_heals(transport, target):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(transport.run, f"echo begun; {target.tree}")
        eventually(lambda: target.sleepers() == 6)
        with target.cut_off():
            error = running.exception()
            eventually(lambda: not target.handle.processes())
    assert isinstance(error, ConnectionLostError)
    assert (error.partial.exit_status, error.partial.stdout) == (None, b"begun\n")
    assert transport.run("echo back").stdout == b"back\n"


@remote
def test_heartbeats_keep_a_script_alive_and_silence_kills_it(target):
    code = f"""
from workers.transports.protocol import ConnectionLostError
transport.silence_limit = 1
assert transport.run("sleep 1.5").exit_status == 0
try:
    transport.run({target.tree!r})
except ConnectionLostError:
    raise SystemExit(42)
"""
    with target.other_process(code) as caller:
        eventually(lambda: target.sleepers() == 6)
        caller.send_signal(signal.SIGSTOP)
        eventually(lambda: not target.sleepers())
        caller.send_signal(signal.SIGCONT)
        assert caller.wait() == 42


def tidy_script(target):
    """Its trap speaks, and takes a moment, before it leaves its mark."""
    return f"cd {target.folder}; trap 'echo bye; sleep 0.2 && echo >>tidied; exit 0' TERM; {target.sleep}"


def test_a_stopped_script_may_tidy_up_and_has_no_exit_status(transport, target):
    done = transport.run(tidy_script(target), stop=target.sleepers)
    assert (done.exit_status, done.stdout) == (None, b"bye\n")
    assert (target.seen_from_here / "tidied").read_text() == "\n"


@remote
def test_a_script_may_tidy_up_though_its_link_is_gone(transport, target):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(transport.run, tidy_script(target))
        eventually(target.sleepers)
        with target.cut_off():
            eventually((target.seen_from_here / "tidied").exists)
    assert isinstance(running.exception(), ConnectionLostError)


@pytest.mark.parametrize("target", ["adb"], indirect=True)
def test_a_script_that_ignores_sigterm_is_killed(transport, target):
    transport.run(f"trap '' TERM; {target.sleep}", stop=target.sleepers)
    eventually(lambda: not target.sleepers())


def test_closing_the_transport_ends_its_scripts(transport, target):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(transport.run, target.tree)
        eventually(lambda: target.sleepers() == 6)
        transport.close()
        assert isinstance(running.exception(), ConnectionLostError)
    eventually(lambda: not target.sleepers())


def test_lines_come_as_they_are_printed_and_closing_kills_the_script(transport, target):
    with closing(transport.lines(f"echo one; echo noise >&2; echo; {target.tree}", stop=never)) as lines:
        assert [next(lines), next(lines)] == [b"one", b""]
        eventually(lambda: target.sleepers() == 6)
    eventually(lambda: not target.sleepers())


def test_a_disposable_script_is_killed_with_its_children_and_gets_no_grace(transport, target):
    script = f"{DISPOSABLE}trap 'echo tidy >{target.folder}/trapped' TERM; {target.sleep} & echo up; wait"
    with closing(transport.lines(script, stop=never)) as lines:
        assert next(lines) == b"up"
        eventually(target.sleepers)
    eventually(lambda: not target.sleepers())
    assert transport.run(f"[ -e {target.folder}/trapped ]").exit_status == 1


def test_lines_end_with_the_script_or_at_stop(transport, target):
    assert list(transport.lines("printf 'a\\nb'", stop=never)) == [b"a", b"b"]
    assert list(transport.lines(target.sleep, stop=target.sleepers)) == []
    eventually(lambda: not target.sleepers())


def test_more_commands_run_at_once_than_sshd_allows_on_a_connection(transport, target):
    def meet(number):
        script = f"cd {target.folder}; : >{number}; until set -- *; [ $# = 14 ]; do sleep 0.1; done"
        return transport.run(f"{script}; echo {number}").stdout

    with ThreadPoolExecutor(14) as pool:
        assert list(pool.map(meet, range(14))) == [b"%d\n" % number for number in range(14)]


def test_push_copies_files_of_any_name_size_and_number(transport, target, tmp_path):
    contents = {AWKWARD: BINARY, "empty": b"", "-" + "长" * 80: b"long", "replaced": b"new"}
    contents |= {f"small-{number}": BINARY[:number] for number in range(500)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / AWKWARD).chmod(0o700)
    (target.seen_from_here / "replaced").write_bytes(b"older and longer")
    transport.push([(tmp_path / name, f"{target.folder}/{name}") for name in contents])
    assert {path.name: path.read_bytes() for path in target.seen_from_here.iterdir()} == contents
    assert transport.run(f"cd {target.folder}; [ -x {shlex.quote(AWKWARD)} -a ! -x empty ]").exit_status == 0


def test_push_says_what_went_wrong(transport, target, tmp_path):
    (tmp_path / "model").write_bytes(BINARY)
    (target.seen_from_here / "file").touch()
    with pytest.raises(DeviceError, match=r"file/model.*Not a directory"):
        transport.push([(tmp_path / "model", f"{target.folder}/file/model")])
    with pytest.raises(UserError, match=r"cannot read .*absent"):
        transport.push([(tmp_path / "absent", f"{target.folder}/model")])
    with pytest.raises(CopyStoppedError):
        transport.push([(tmp_path / "model", f"{target.folder}/model")], stop=lambda: True)


@remote
def test_a_link_cut_during_a_push_is_a_loss(transport, target, tmp_path):
    (tmp_path / "model").write_bytes(BINARY * 4)
    cuts = [target.cut_off()]

    def cut_once():
        if cuts:
            with cuts.pop():
                pass
        return False

    with pytest.raises(DeviceError, match="lost the connection"):
        transport.push([(tmp_path / "model", f"{target.folder}/model")], stop=cut_once)


def test_the_login_command_reaches_the_device(transport, target):
    argv = [*transport.login_argv(), f"echo hello >{target.folder}/greeting"]
    subprocess.run(argv, stdin=subprocess.DEVNULL, check=True, env={**os.environ, "SSH_AUTH_SOCK": ""})
    assert (target.seen_from_here / "greeting").read_text() == "hello\n"


def test_a_pulled_file_is_exact_up_to_its_limit(target, transport, tmp_path):
    (target.seen_from_here / AWKWARD).write_bytes(BINARY)
    for limit in (10**9, 1000):
        transport.pull(f"{target.folder}/{AWKWARD}", tmp_path / "copy", limit=limit)
        assert (tmp_path / "copy").read_bytes() == BINARY[:limit]
    with pytest.raises(UserError, match=r"cannot read .*absent"):
        transport.pull(f"{target.folder}/absent", tmp_path / "copy", limit=1)
    with pytest.raises(CopyStoppedError):
        transport.pull("/dev/zero", tmp_path / "copy", limit=10**12, stop=lambda: True)


def test_a_forwarded_port_leads_to_the_devices_loopback(target, transport):
    (target.seen_from_here / "file").write_bytes(BINARY)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = f"{os.path.realpath(sys.executable)} -m http.server -b 127.0.0.1 -d {target.folder} {port}"
    if target.entry["transport"] == "adb":
        answer = f"read -r line; cat {target.folder}/file; cat >/dev/null"
        serve = f"toybox netcat -s 127.0.0.1 -p {port} -L sh -c '{answer}'"
    done = threading.Event()

    def fetch(_=None):
        received = b""
        with suppress(OSError), socket.create_connection(("127.0.0.1", here), timeout=60) as client:
            client.sendall(b"GET /file HTTP/1.0\r\n\r\n")
            while not received.endswith(BINARY) and (more := client.recv(1 << 20)):
                received += more
        return received.endswith(BINARY)

    with ThreadPoolExecutor(5) as pool, transport.forward(port) as here:
        assert not fetch()
        pool.submit(transport.run, serve, timeout=60, stop=done.is_set)
        try:
            eventually(fetch)
            assert all(pool.map(fetch, range(4)))
        finally:
            done.set()
