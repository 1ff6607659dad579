"""Shortens the compiler's messages, and shows them with the text as it was typed."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from scope import NAMESPACE_PREFIX

MESSAGE = re.compile(r"(.*?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)")
INPUT = re.compile(r"<input (\d+)>")
INTERNAL = re.compile(rf"{NAMESPACE_PREFIX}\d+::|tendril_input_\d+\(\)::| at <input \d+>[:\d]+")
INSTANTIATION = re.compile(r"in instantiation of|while |in call to|expanded from")
UNKNOWN = re.compile(r"undeclared|unknown type")
MAX_NOTES = 4
MAX_LENGTH = 400


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    column: int
    level: str
    message: str


def parse(output: str) -> list[list[Diagnostic]]:
    """Each error or warning, followed by its notes."""
    groups: list[list[Diagnostic]] = []
    for line in output.split("\n"):
        if match := MESSAGE.fullmatch(line):
            file, row, column, level, message = match.groups()
            if level != "note" or not groups:
                groups.append([])
            groups[-1].append(Diagnostic(file, int(row), int(column), level, message))
    return groups


def cause(groups: list[list[Diagnostic]]) -> list[Diagnostic]:
    """The error that the others tend to follow from.

    The compiler reports a misspelt name only after the errors that its guesses at it have caused.
    """
    errors = [group for group in groups if group[0].level == "error"]
    misspelt = [group for group in errors if UNKNOWN.search(group[0].message)]
    if misspelt and not INPUT.fullmatch(errors[0][0].file):
        return misspelt[0]
    return errors[0] if errors else []


def first_error(output: str) -> str:
    error = cause(parse(output))
    return error[0].message if error else ""


def excerpt(text: str, offset: int) -> str:
    """The line with the character at `offset`, and a caret under that."""
    before = text[:offset].rpartition("\n")[2]
    line = before + text[offset:].partition("\n")[0]
    width = sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in before.expandtabs(4)
    )
    return f"  {line.expandtabs(4)}\n  {' ' * width}^"


def render(diagnostic: Diagnostic, inputs: Mapping[int, str]) -> str:
    message = INTERNAL.sub("", diagnostic.message)
    if INSTANTIATION.match(message):
        message = "required from here"
    if len(message) > MAX_LENGTH:
        message = f"{message[: MAX_LENGTH // 2]} ... {message[-MAX_LENGTH // 2 :]}"
    text = f"{diagnostic.level}: {message}"
    if match := INPUT.fullmatch(diagnostic.file):
        lines = inputs[int(match[1])].split("\n")
        line = lines[min(diagnostic.line, len(lines)) - 1]
        before = line.encode(errors="surrogateescape")[: diagnostic.column - 1]
        return f"{text}\n{excerpt(line, len(before.decode(errors='surrogateescape')))}"
    if diagnostic.file == "<prompt>":
        return text
    return f"{text} ({diagnostic.file.rpartition('/include/')[2]}:{diagnostic.line})"


def summarize(output: str, inputs: Mapping[int, str]) -> str:
    """One error, or else the warnings."""
    groups = parse(output)
    if not groups:
        return output.strip().rpartition("\n")[2]
    lines = []
    for first, *notes in [error] if (error := cause(groups)) else groups:
        notes = [note for note in notes if note.file != "<prompt>"]
        steps = [note for note in notes if INSTANTIATION.match(note.message)]
        reasons = [note for note in notes if note not in steps]
        typed = [step for step in steps if INPUT.fullmatch(step.file)]
        lines += [render(shown, inputs) for shown in (first, *typed[:2], *reasons[:MAX_NOTES])]
        if len(reasons) > MAX_NOTES:
            lines.append(f"note: and {len(reasons) - MAX_NOTES} more")
    return "\n".join(lines)
