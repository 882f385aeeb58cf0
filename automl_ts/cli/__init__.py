"""The command line."""

import atexit
import gc
import signal
import time


def main() -> None:
    # Until this point the process has done little but compute, so this is when it began.
    started = time.monotonic() - time.process_time()
    # An import that KeyboardInterrupt cuts short can end in any traceback. Dying at once is safe,
    # since files are replaced whole; `fit` takes the signal over once it has something to save.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Collecting the libraries' objects would take a second after the time has been printed.
    atexit.register(gc.freeze)
    from automl_ts.cli.app import run

    run(started)
