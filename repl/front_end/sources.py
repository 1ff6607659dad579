"""Where inputs come from: a terminal, with editing and history, or a pipe."""

import json
import os
import re
import readline
import select
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import statements

PROMPT = "td> "
CONTINUATION_PROMPT = "... "
HISTORY_LENGTH = 1000
QUIT = re.compile(r"[:%.]q(uit)?|:?(exit|quit)(\(0?\))?;?")


def is_quit(text: str) -> bool:
    return QUIT.fullmatch(text.strip()) is not None


def is_command(text: str) -> bool:
    return text.lstrip().startswith(":") and not text.lstrip().startswith("::")


def needs_more(lines: list[str]) -> bool:
    return not is_command(lines[0]) and statements.needs_more("\n".join(lines))


class History:
    """An input of several lines is one entry. The file has a JSON string a line."""

    def __init__(self) -> None:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        self._file: Path | None = Path(state, "tendril/repl_history")
        readline.set_auto_history(False)
        try:
            lines = self._file.read_bytes().splitlines()
        except OSError:
            return
        for line in lines[-HISTORY_LENGTH:]:
            try:
                readline.add_history(str(json.loads(line)))
            except ValueError:
                continue

    def add(self, text: str) -> None:
        latest = readline.get_history_item(readline.get_current_history_length())
        if text == latest or is_quit(text):
            return
        readline.add_history(text)
        if self._file is None:
            return
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            with self._file.open("a") as file:
                print(json.dumps(text), file=file)
        except OSError as error:
            print(f"warning: the history is not saved: {error}", file=sys.stderr)
            self._file = None


class Terminal:
    def __init__(self, completions: Callable[[str], list[str]]) -> None:
        self._completions = completions
        self._history = History()
        self._lines: list[str] = []
        self._matches: list[str] = []
        readline.parse_and_bind("set enable-bracketed-paste on")
        readline.parse_and_bind(r'"\e\C-m": "\C-v\C-j"')
        readline.parse_and_bind("tab: complete")
        readline.set_completer_delims(" \t\n!\"#%&'()*+,-./:;<=>?[\\]^{|}~")
        readline.set_completer(self._complete)

    def __iter__(self) -> Iterator[str]:
        while True:
            self._lines = []
            try:
                while not self._lines or needs_more(self._lines):
                    self._lines.append(input(CONTINUATION_PROMPT if self._lines else PROMPT))
            except KeyboardInterrupt:
                print("^C")
                continue
            except EOFError:
                print()
                if not self._lines:
                    return
            if text := "\n".join(self._lines).rstrip():
                self._history.add(text)
                yield text

    def _complete(self, word: str, index: int) -> str | None:
        if index == 0:
            typed = readline.get_line_buffer()[: readline.get_endidx()]
            if typed.rpartition("\n")[2].strip():
                names = self._completions("\n".join([*self._lines, typed]))
                self._matches = [name for name in names if name.startswith(word)]
            else:
                self._matches = ["  "]
        return self._matches[index] if index < len(self._matches) else None


def piped() -> Iterator[str]:
    """Never waits for a line just to see whether it goes on from a finished one."""
    with open(0, "rb", buffering=0, closefd=False) as stream:
        lines: list[str] = []
        for raw in stream:
            line = raw.decode(errors="surrogateescape").rstrip("\r\n")
            if lines and not needs_more(lines) and not statements.continues(line):
                yield "\n".join(lines)
                lines = []
            lines.append(line)
            has_next = select.select([stream], [], [], 0)[0] and not is_command(lines[0])
            if not has_next and not needs_more(lines):
                yield "\n".join(lines)
                lines = []
        if lines:
            yield "\n".join(lines)
