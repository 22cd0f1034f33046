"""A stand-in for the builds of test-backend-ops that no package has. The real one is in test_live.py.

AGE is `old` (it prints a name before its case, and has no list), `middle` (in a pipe, a crash loses all after
the last name) or `new`. FAULTS is JSON: for each pattern of a case's name, what happens to it.
"""

import json
import os
import re
import signal
import sys
import time

AGE, FAULTS = os.environ["AGE"], json.loads(os.environ["FAULTS"])
CASES = [
    *(
        f"MUL_MAT(type_a={type_},type_b=f32,m=16,n={rows},k=256)"
        for type_ in ("f16", "q4_0")
        for rows in range(1, 9)
    ),
    *(
        f"{operator}(type=f32,ne=[64,{rows},{rows},1])"
        for operator in ("ADD", "ROPE")
        for rows in range(1, 5)
    ),
]
RAN = []
ENDINGS = {
    "": ("", "\x1b[1;32mOK\x1b[0m"),
    "unsupported": ("", "not supported [HTP0] "),
    "wrong": ("[{}] NMSE = 0.200000000 > 0.000500000 ", "\x1b[1;31mFAIL\x1b[0m"),
    "nan-in-both": ("[{}] NaN at index 3 (HTP0=nan CPU=nan) ", "\x1b[1;31mFAIL\x1b[0m"),
}


def fault_of(name):
    return next((fault for pattern, fault in FAULTS.items() if re.search(pattern, name)), "")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def run(name):
    fault = fault_of(name)
    if fault.startswith("late-"):  # Only after other cases.
        fault = fault.removeprefix("late-") if RAN else ""
    RAN.append(name)
    if AGE == "old":
        print(f"  {name}: ", end="", flush=True)
    if fault == "crash":
        die()
    if fault == "hang":
        time.sleep(600)
    if fault == "no-memory":
        print("failed to allocate tensors [HTP0] ", end="")
        return
    complaint, verdict = ENDINGS[fault]
    print(complaint.format(name.partition("(")[0]), end="")
    if AGE != "old":
        print(f"  {name}: ", end="", flush=True)
    print(verdict, flush=AGE == "new")


def main(mode, *words):
    if mode == "--help":
        sys.exit("Usage: test-backend-ops test" + " support" * (AGE != "old"))
    flags = dict(zip(words[::2], words[1::2], strict=True))
    print("Testing 2 devices\n")
    for number, device in enumerate(("HTP0", "CPU"), 1):
        print(f"Backend {number}/2: {device}")
        if device != flags["-b"]:
            print("  Skipping")
            continue
        for name in CASES:
            operator, _, params = name[:-1].partition("(")
            if flags.get("-o", operator) != operator or not re.search(flags.get("-p", ""), params):
                continue
            if mode == "test":
                run(name)
            elif fault_of(name) == "crash-in-list":
                die()
            else:
                print(f"  {name}: SUPPORTED", flush=True)
        print(f"  Backend {device}: OK", flush=True)
    if mode == "test" and fault_of("exit") == "crash" and flags["-b"] == "HTP0":
        die()
    print("2/2 backends passed\nOK")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=False, write_through=False)
    main(*sys.argv[1:])
