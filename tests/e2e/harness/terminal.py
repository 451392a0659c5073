"""Runs weir with a pseudo-terminal as its stderr."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager, suppress

from harness.program import wait_until


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process
        self._shown = b""

    @property
    def shown(self):
        # Reading fails once the program has exited and everything is read.
        with suppress(OSError):
            while select.select([self.descriptor], [], [], 0)[0]:
                self._shown += os.read(self.descriptor, 65536)
        return self._shown.decode(errors="replace")

    def wait_for(self, text):
        wait_until(lambda: text in self.shown, what=f"{text!r} on the terminal")

    def type(self, text):
        os.write(self.descriptor, text.encode())


@contextmanager
def on_terminal(weir, *arguments, stdin=None):
    """The terminal is stdin too, unless another is given."""
    ours, theirs = pty.openpty()
    options = weir._options(arguments, None, None)
    with subprocess.Popen(**options, stdin=stdin or theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
