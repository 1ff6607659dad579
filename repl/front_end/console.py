"""Where output and messages go, and the count of Ctrl-C presses while an input runs."""

import contextlib
import signal
import sys
from collections.abc import Iterator


class Console:
    def __init__(self) -> None:
        self.interrupts = 0
        self._is_mid_line = False

    def relay(self, output: bytes) -> None:
        """Passes on what an input prints."""
        if output:
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
            self._is_mid_line = not output.endswith(b"\n")

    def end_line(self) -> None:
        if self._is_mid_line:
            self.relay(b"\n")

    def say(self, message: str) -> None:
        if message:
            self.end_line()
            print(message, file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def counting_interrupts(self) -> Iterator[None]:
        """A `KeyboardInterrupt` could leave the session half updated, so none is raised in here."""

        def count(*_: object) -> None:
            self.interrupts += 1
            self._is_mid_line = self._is_mid_line or sys.stdout.isatty()  # It has echoed ^C.

        self.interrupts = 0
        previous = signal.signal(signal.SIGINT, count)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
