"""A C++ prompt with Tendril loaded. It reads from the terminal, or else from standard input."""

import argparse
import contextlib
import itertools
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import lookup
import sources
from console import Console
from session import Session
from toolchain import Toolchain

BANNER = "Tendril is loaded as td. Type :help for help, and Ctrl-D to leave."
HELP = """\
Enter C++: declarations, statements and #include. An expression without a semicolon prints its
value. A name can be defined again.

  :help NAME   show the signature and comment of one of Tendril's names, such as grad
  :load FILE   enter the text of a file
  :reset       forget all that was entered
  :quit        leave, as Ctrl-D does

  Tab          complete a name
  Up, Ctrl-R   recall an input
  Alt-Enter    add a line without running the input
  Ctrl-C       drop the input, or stop it if it is running
"""


def parse_arguments() -> tuple[Toolchain, list[str]]:
    parser = argparse.ArgumentParser(prog="./dev repl", description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="C++ to enter first")
    for name in ("interpreter", "compiler", "prelude", "precompiled", "runtime"):
        parser.add_argument(f"--{name}", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--flag", action="append", default=[], help=argparse.SUPPRESS)
    given = parser.parse_args()
    paths = (given.interpreter, given.compiler, given.prelude, given.precompiled, given.runtime)
    return Toolchain(*paths, tuple(given.flag)), given.files


def load(name: str, session: Session, console: Console) -> bool:
    try:
        text = Path(name).expanduser().read_text("utf-8-sig", errors="surrogateescape")
    except OSError as error:
        console.say(f"error: cannot read '{name}': {error.strerror}")
        return False
    return session.enter(text)


def describe(name: str, console: Console) -> bool:
    try:
        console.relay(lookup.describe(name).encode())
    except FileNotFoundError:
        console.say("error: :help NAME needs Doxygen; install the package doxygen")
    except (lookup.UnknownNameError, subprocess.CalledProcessError) as error:
        console.say(f"error: {error}")
    else:
        return True
    return False


def obey(text: str, session: Session, console: Console) -> bool:
    """Returns whether the input succeeded."""
    match text.split(maxsplit=1):
        case [":help" | ":h" | "?"]:
            console.relay(HELP.encode())
        case [":help" | ":h", name]:
            return describe(name, console)
        case [":reset"]:
            session.reset()
        case [":load", name]:
            return load(name.strip().strip('"'), session, console)
        case _ if sources.is_command(text):
            console.say("error: the commands are :help [NAME], :load FILE, :reset and :quit")
            return False
        case _:
            return session.enter(text)
    return True


def converse(files: list[str], session: Session, console: Console) -> int:
    """Returns the exit status, which tells of a failed input unless a person saw it fail."""
    is_interactive = sys.stdin.isatty()
    inputs: Iterable[str] = sources.piped()
    if is_interactive:
        inputs = sources.Terminal(session.completions)
        print(BANNER, flush=True)
    succeeded = True
    for text in itertools.chain((f":load {file}" for file in files), inputs):
        if sources.is_quit(text):
            break
        with console.counting_interrupts():
            succeeded &= obey(text, session, console)
        if console.interrupts and not is_interactive:
            raise KeyboardInterrupt
    with console.counting_interrupts():
        session.quit()
    console.end_line()
    return 0 if succeeded or is_interactive else 1


def main() -> int:
    toolchain, files = parse_arguments()
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    console = Console()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="tendril-repl-") as folder,
            contextlib.closing(Session(toolchain, Path(folder), console)) as session,
        ):
            return converse(files, session, console)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE


if __name__ == "__main__":
    sys.exit(main())
