import math
import tracemalloc

import pytest

from farm.sdk.output import by_shape, decode, mean_and_stdev, number


def test_any_bytes_become_text_without_colours():
    assert decode(b"\x1b[1;32mOK\x1b[0m\r\n\xff") == "OK\n\ufffd"


def test_inf_and_nan_are_numbers_but_not_inside_words():
    assert number("info: 3.5ms") == 3.5
    assert number("speed inf") == math.inf
    assert math.isnan(number("-nan"))


@pytest.mark.parametrize("sign", ["±", "+/-", "Â±", "\ufffd"])
def test_a_spread_is_read_whatever_became_of_its_sign(sign):
    assert mean_and_stdev(f"1.5 {sign} 0.25") == (1.5, 0.25)


def test_lines_that_differ_only_in_their_digits_are_sorted_once():
    asked = []
    classify = by_shape(asked.append)
    for line in ("took 12 ms", "took 34 ms", "failed"):
        classify(line)
    assert asked == ["took 12 ms", "failed"]


def test_sorting_lines_keeps_only_so_many_of_them():
    classify = by_shape(len)
    tracemalloc.start()
    try:
        for index in range(50_000):
            line = f"{index:x}".rjust(250)
            assert classify(line) == classify(line) == 250
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()
