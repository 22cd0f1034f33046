"""Output past what is kept, and past what is read."""

from hypothesis import given
from hypothesis import strategies as st

from tests.jobs import codes
from workers.attempt.long_output import with_cut_marked


def repeats(noise, redirect=""):
    """Ten figures with the mean 22, each after so many bytes of noise."""
    return f"""#!/bin/sh
for speed in 50 10 10 10 10 10 10 10 50 50; do
    yes 'layer 12 took 3.5 ms' | head -c {noise} {redirect}; echo; echo "decode: $speed"
done
"""


def test_no_figure_is_lost_from_output_that_is_too_long_to_keep(workbench):
    [result] = workbench.run(workbench.job(engine=repeats(400_000), scatter={"retry": 1}))
    decode = result.metrics["decode_tps"]
    assert (decode.mean, decode.n, decode.valid) == (22, 10, True)
    assert len(workbench.attempts(result)[0].evidence.steps[0].stdout) < 2**20


def test_output_is_kept_whole_where_every_line_is_a_figure(workbench):
    [result] = workbench.run(workbench.job(engine="#!/bin/sh\nyes 'decode: 12.5' | head -n 100000\n"))
    assert (result.value("decode_tps"), result.metrics["decode_tps"].n) == (12.5, 100_000)


def test_a_figure_from_output_that_is_too_long_to_read_is_not_trusted(workbench):
    [result] = workbench.run(workbench.job(engine=repeats(3_000_000), scatter={"retry": 1}))
    assert (result.verdict, result.findings[0].code) == ("implausible", "output-cut")
    assert not result.metrics["decode_tps"].valid


def test_a_flood_on_the_other_stream_costs_only_a_note(workbench):
    [result] = workbench.run(workbench.job(engine=repeats(3_000_000, ">&2"), scatter={"retry": 1}))
    assert (result.verdict, result.value("decode_tps")) == ("ok", 22)
    assert "output-cut" in codes(result)


@given(st.integers(0, 9000), st.integers(0, 9000), st.sampled_from([b"\n", b" "]))
def test_a_cut_never_makes_a_number_that_was_not_printed(head, tail, separator):
    whole = (b"12.5" + separator) * 4000
    marked = with_cut_marked(whole[:head] + whole[len(whole) - tail :], head)
    assert {word for word in marked.split() if word[:1] in b"0123456789."} <= {b"12.5"}


def test_an_error_amid_long_output_is_not_cut_away(workbench):
    noise = "head -c 1500000 /dev/urandom | od -An -tx1 | head -c 2000000; echo"
    engine = f"#!/bin/sh\n{noise}\necho 'CUDA error: an illegal memory access'\n{noise}\necho 'decode: 5'\n"
    [result] = workbench.run(workbench.job(engine=engine))
    assert (result.verdict, result.findings[0].code) == ("failed", "device-fault")


def test_a_wrapper_that_stops_its_own_server_has_not_failed(workbench):
    [result] = workbench.run(workbench.job(engine="#!/bin/sh\necho 'decode: 5'; echo Terminated >&2\n"))
    assert result.verdict == "ok"
