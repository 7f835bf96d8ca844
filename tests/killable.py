"""Commands in processes of their own, which start quickly because the libraries are loaded once."""

import multiprocessing
import signal

from phaselens.reports.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["phaselens.physics.bosons.ensemble", "phaselens.physics.spins.ensemble"]
)


def _run(arguments):
    # A shell's background jobs, and so their children, ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(arguments)


def start_command(*arguments):
    process = _CONTEXT.Process(target=_run, args=[list(map(str, arguments))])
    process.start()
    return process
