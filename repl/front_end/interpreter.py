"""One clang-repl process. The other end of this is runtime/guard.cpp."""

import contextlib
import itertools
import mmap
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from console import Console
from diagnostics import INTERNAL
from rewriting import RUNTIME
from toolchain import Toolchain

NEVER = 2**63 - 1
POLL_SECONDS = 0.05
PATIENCE_SECONDS = 1.0
ERROR = re.compile(r"^(?:JIT session |\S.*:\d+: )?(?:fatal )?error: (.*)\n", re.MULTILINE)
MISSING = re.compile(r"Symbols not found: \[ (.*?) \]")


@dataclass(frozen=True)
class Outcome:
    """`ending` is "finished", "threw", "interrupted", or "fatal" if the process is of no more use.

    `turns` counts the turns of the loops that the input ran.
    """

    ending: str
    message: str = ""
    turns: int = 0


class Interpreter:
    def __init__(self, toolchain: Toolchain, console: Console) -> None:
        self._console = console
        self._numbers = itertools.count()
        self._resources = contextlib.ExitStack()
        keep = self._resources.enter_context
        self._log = keep(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        self._replies, replies = os.pipe()
        self._resources.callback(os.close, self._replies)
        stop = os.memfd_create("stop")
        os.ftruncate(stop, 8)
        self._stop = keep(mmap.mmap(stop, 8))
        terminal = os.dup(0) if sys.stdin.isatty() else os.open(os.devnull, os.O_RDONLY)
        passed = (replies, stop, terminal)
        arguments = (*toolchain.arguments(toolchain.precompiled), "-w")
        self._process = subprocess.Popen(
            [toolchain.interpreter, *(f"--Xcc={argument}" for argument in arguments)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pass_fds=passed,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        )
        keep(self._process)
        for descriptor in passed:
            os.close(descriptor)
        assert self._process.stdin and self._process.stdout
        self._requests, self._output = self._process.stdin, self._process.stdout.fileno()
        os.set_blocking(self._output, False)
        self._greeting = f"%lib {toolchain.runtime}\n{self._call(f'connect{passed}')}"

    def connect(self) -> Outcome:
        return self._request(self._greeting, is_replay=True, stop_at=NEVER)

    def run(self, file: Path, *, is_replay: bool = False, stop_at: int = NEVER) -> Outcome:
        """A replay prints nothing. Loops are interrupted at turn `stop_at`."""
        return self._request(f'#include "{file}"\n', is_replay, stop_at)

    def quit(self) -> None:
        """Lets the variables' destructors run, so that files are complete."""
        self._request(self._call("quit()"), is_replay=False, stop_at=NEVER)

    def kill(self) -> None:
        self._process.kill()
        self._resources.close()

    def _call(self, call: str) -> str:
        return f"int tendril_call_{next(self._numbers)} = {RUNTIME}::{call};\n"

    def _request(self, lines: str, is_replay: bool, stop_at: int) -> Outcome:
        self._log.truncate(0)
        self._stop[:] = struct.pack("q", stop_at)
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(os.fsencode(lines + self._call("reply()")))
        reply = self._await_reply(is_replay)
        log = self._read_log()
        if error := ERROR.search(log):
            return Outcome("fatal", link_error(log) or f"error: clang-repl failed: {error[1]}")
        if reply is None:
            return Outcome("fatal", "Stopped.")
        if not reply:
            return Outcome("fatal", death(self._process.wait(), log))
        if not is_replay:
            self._console.relay(log.encode())
        ending, turns, message = reply[:-1].decode(errors="replace").split(" ", 2)
        return Outcome(ending, message, int(turns))

    def _await_reply(self, is_replay: bool) -> bytes | None:
        """Empty if the process has died, and None if it has failed or the user gives up on it."""
        reply, advise_at = b"", None
        # After a link error clang-repl runs nothing more, so there would be no reply.
        while self._console.interrupts < 2 and not ERROR.search(self._read_log()):
            if self._console.interrupts and advise_at is None:
                self._stop[:] = struct.pack("q", 0)
                advise_at = time.monotonic() + PATIENCE_SECONDS
            if advise_at is not None and time.monotonic() > advise_at:
                self._console.say("Still running. Press Ctrl-C again to stop it by a restart.")
                advise_at = float("inf")
            ready = select.select([self._replies, self._output], [], [], POLL_SECONDS)[0]
            self._relay(is_replay)
            if self._replies in ready:
                part = os.read(self._replies, 1 << 16)
                reply += part
                if not part or part.endswith(b"\0"):
                    return reply if part else b""
        return None

    def _read_log(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _relay(self, is_replay: bool) -> None:
        with contextlib.suppress(BlockingIOError):
            output = os.read(self._output, 1 << 20)  # No less than the pipe holds.
            if not is_replay:
                self._console.relay(output)


def link_error(log: str) -> str:
    if not (missing := MISSING.search(log)):
        return ""
    names = missing[1].split(", ")
    if any(name.startswith("__emutls") for name in names):
        return "error: clang-repl cannot use a library's thread_local, as std::call_once must"
    if shutil.which("c++filt"):
        names = subprocess.check_output(["c++filt", *names], text=True).splitlines()
    return f"error: declared, but not defined: {INTERNAL.sub('', ', '.join(names))}"


def death(status: int, log: str) -> str:
    last_words = "".join(f"{line}\n" for line in log.splitlines()[:3] if line)
    if status < 0:
        return f"{last_words}Crashed: {signal.strsignal(-status)}."
    return f"{last_words}The process exited with status {status}."
