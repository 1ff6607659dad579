"""Types at the real prompt, through a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import tempfile
import termios
import time
import unittest
from pathlib import Path

LAUNCHER = os.environ["TENDRIL_REPL"]
# Only so that a hang ends with a transcript.
TIMEOUT_SECONDS = 200
# Readline switches bracketed paste on before each prompt, and off when it takes the line.
READY = r"\x1b\[\?2004h(td> |\.\.\. )"
TAKEN = "\x1b[?2004l"
CTRL_A, CTRL_C, CTRL_D, UP, LEFT = "\x01", "\x03", "\x04", "\x1b[A", "\x1b[D"


def pasted(text: str) -> str:
    return "\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~"


class Prompt:
    """A session whose working folder, temporary files and history are all in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._terminal, other_end = pty.openpty()
        fcntl.ioctl(other_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        settings = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "INPUTRC": os.devnull}
        places = {"XDG_STATE_HOME": str(folder), "TMPDIR": str(folder)}
        self.process = subprocess.Popen(
            [LAUNCHER],
            cwd=folder,
            env=os.environ | settings | places,
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(other_end)
        self._unread = b""
        self.is_continuing = False
        self.answer()

    def press(self, keys: str) -> None:
        os.write(self._terminal, keys.encode())

    def interrupt(self) -> None:
        """Python's readline sees a signal only if it comes while the process waits for a key."""
        status = Path(f"/proc/{self.process.pid}/stat")
        while status.read_text().rpartition(") ")[2][0] in "RD":
            time.sleep(0.01)
        self.press(CTRL_C)

    def wait_for(self, pattern: str) -> tuple[str, str]:
        """What came before the pattern, and what matched it."""
        while not (match := re.search(pattern.encode(), self._unread)):
            try:
                is_ready = select.select([self._terminal], [], [], TIMEOUT_SECONDS)[0]
                part = os.read(self._terminal, 1 << 16) if is_ready else b""
            except OSError:
                part = b""
            if not part:
                raise AssertionError(f"expected {pattern!r}, got {self._unread!r}")
            self._unread += part
        before, self._unread = self._unread[: match.start()], self._unread[match.end() :]
        return before.decode(), match[0].decode()

    def answer(self) -> str:
        """What is printed up to the next prompt, without the echo of the input."""
        text, prompt = self.wait_for(READY)
        self.is_continuing = prompt.endswith("... ")
        return text.rpartition(TAKEN)[2].replace("\r", "").strip("\n")

    def __call__(self, keys: str) -> str:
        self.press(keys + "\r")
        return self.answer()

    def leave(self, keys: str = CTRL_D) -> int:
        self.press(keys)
        return self.process.wait(TIMEOUT_SECONDS)

    def close(self) -> None:
        os.close(self._terminal)
        self.process.wait(TIMEOUT_SECONDS)


class PromptTest(unittest.TestCase):
    """Each test has a session of its own, `self.enter`."""

    maxDiff = None

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.enter = self.open()

    def open(self) -> Prompt:
        prompt = Prompt(self.folder)
        self.addCleanup(prompt.close)
        return prompt

    def expect(self, keys: str, *lines: str) -> None:
        """Entering the keys prints exactly these lines."""
        self.assertEqual(self.enter(keys), "\n".join(lines))
