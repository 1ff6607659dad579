"""What `:help NAME` prints: the entries of the API reference for a name."""

import difflib
import functools
import re
from collections.abc import Iterable, Iterator

import api_reference
from api_reference import Entry, Header

Place = tuple[Header, Entry]


class UnknownNameError(Exception):
    pass


def with_members(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        for declaration in entry.declarations:
            yield from with_members(declaration.members)


def enumerators_of(entry: Entry) -> list[str]:
    values = re.findall(r"^  (\w+),$", entry.code, re.MULTILINE)
    return [f"{entry.names[0]}::{value}" for value in values if entry.code.startswith("enum ")]


@functools.cache
def index() -> dict[str, list[Place]]:
    places: dict[str, list[Place]] = {}
    for header in api_reference.read():
        for entry in with_members(header.entries):
            for name in [*entry.names, *enumerators_of(entry)]:
                places.setdefault(name, []).append((header, entry))
    return places


def text_of(name: str, header: Header, entry: Entry) -> str:
    introduction = "\n".join(n.text for n in header.notes if n.line < header.entries[0].line)
    parts = [
        f"{name}, in <tendril/{header.path}>",
        entry.code,
        api_reference.filled(entry.comment),
        introduction and f"About this header:\n{introduction.strip()}",
    ]
    return "\n\n".join(filter(None, parts))


def describe(typed: str) -> str:
    """A name may leave out its namespace or class, if nothing else then has that name."""
    name = re.sub(r"^(::)?(td|tendril)::|(<.*>)?(?<!operator)(\(\))?;?$", "", typed.strip())
    name = name.replace(".", "::")
    names = [name] if name in index() else [each for each in index() if each.endswith(f"::{name}")]
    # A constructor has the name of its class, whose entry shows it.
    names = [each for each in names if each.rpartition("::")[0] not in names]
    if not names:
        full_names = {each.rpartition("::")[2]: each for each in sorted(index(), key=len)[::-1]}
        close = difflib.get_close_matches(name.rpartition("::")[2], full_names)
        advice = f"; did you mean {', '.join(full_names[each] for each in close)}?" if close else ""
        raise UnknownNameError(f"Tendril has no public name '{name}'{advice}")
    if len(names) > 1:
        return (
            api_reference.filled(f"Several names end in {name}: {', '.join(sorted(names))}") + "\n"
        )
    return "\n\n".join(text_of(names[0], *place) for place in index()[names[0]]) + "\n"
