"""The `farm` command. Its modules read options, ask farm.service, and print."""

import atexit
import gc
import os
import signal
import sys

from farm.model.errors import FarmError

BAD_INPUT = 2
INTERRUPTED = 130


def main() -> None:
    # Most of a short command is importing, which makes many objects and no garbage.
    gc.disable()
    atexit.register(gc.freeze)
    from farm.cli.app import build_app

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A shell starts `farm submit &` with SIGINT ignored, and a script must still be able to interrupt it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Stopped by a service manager or a closed terminal, farm cleans up as it does after Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app = build_app(sys.argv[1:])
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        app(prog_name="farm")
    except FarmError as error:
        _refuse(str(error))
    except KeyboardInterrupt:  # While a command is still being imported.
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")


def _refuse(message: str) -> None:
    from farm.cli.output import tell

    tell(message)
    sys.exit(BAD_INPUT)
