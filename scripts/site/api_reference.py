"""The public declarations and their comments, as Doxygen finds them in the headers.

The site's reference pages and the prompt's `:help NAME` both show what `read` returns.
"""

import functools
import re
import subprocess
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = re.compile(r"tendril(::(?!detail\b)\w+)*")
WIDTH = 92
# Stands for a space inside a parameter, so that a long signature breaks only between parameters.
TIE = "\0"


@dataclass(frozen=True)
class Declaration:
    name: str  # With its namespace and class, but without `tendril::`.
    file: Path
    line: int
    code: str
    comment: str  # Markdown.
    members: tuple["Entry", ...] = ()


@dataclass(frozen=True)
class Entry:
    """Adjacent declarations that share the comment of the first."""

    declarations: tuple[Declaration, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.declarations))

    @property
    def code(self) -> str:
        return "\n".join(each.code for each in self.declarations)

    @property
    def comment(self) -> str:
        return self.declarations[0].comment

    @property
    def line(self) -> int:
        return self.declarations[0].line


@dataclass(frozen=True)
class Note:
    """A comment that stands alone, and is about the declarations after it."""

    line: int
    text: str


@dataclass(frozen=True)
class Header:
    path: str  # As it is included, without `tendril/`.
    notes: tuple[Note, ...]
    entries: tuple[Entry, ...]


def markdown_of(element: Element) -> str:
    inner = (element.text or "") + "".join(markdown_of(c) + (c.tail or "") for c in element)
    code = textwrap.indent(textwrap.dedent(inner).strip("\n"), "    ")
    forms = {
        "computeroutput": f"`{inner}`",
        "emphasis": f"*{inner}*",
        "para": f"{inner.rstrip()}\n\n",
        "verbatim": f"\n\n{code}\n\n",
        "itemizedlist": f"\n\n{inner}",
        "listitem": f"- {inner.strip()}",
        "ndash": "--",
    }
    return forms.get(element.tag, inner)


def comment_of(element: Element) -> str:
    parts = (*element.findall("briefdescription"), *element.findall("detaileddescription"))
    return re.sub(r"\s*\n\n+", "\n\n", "".join(map(markdown_of, parts))).strip()


def code_of(element: Element, tag: str) -> str:
    """The C++ in a child, with the headers' spacing in place of Doxygen's."""
    child = element.find(tag)
    text = " ".join("".join(child.itertext()).split()) if child is not None else ""
    text = re.sub(r"(?<=\w)< ", "<", text)
    text = re.sub(r"(?<=[\w>&*.)\]]) >(?!=| \d)", ">", text)
    text = re.sub(r"(?<=[\w>]) ([&*]+)(\.\.\.)?(?=[\w,)>(]|(?<=\.) |$)", r"\1\2 ", text)
    text = re.sub(r"(?<=[\w)&]) ?=(?![= ])", " = ", text)
    return re.sub(r" (?=[,)> ])(?! ?>=| ?> \d)", "", text).strip()


def template_of(element: Element) -> str:
    if element.find("templateparamlist") is None:
        return ""
    parameters = []
    for each in element.findall("templateparamlist/param"):
        default = code_of(each, "defval")
        parameter = f"{code_of(each, 'type')} {code_of(each, 'declname')}".strip()
        parameters.append(parameter + (f" = {default}" if default else ""))
    constraint = code_of(element, "requiresclause")
    return f"template <{', '.join(parameters)}>\n" + (
        f"  requires {constraint}\n" if constraint else ""
    )


def wrapped(signature: str) -> str:
    tied = re.sub(r"(?<!,) ", TIE, signature.strip())
    lines = textwrap.wrap(tied, WIDTH, subsequent_indent="    ", break_long_words=False)
    return "\n".join(lines).replace(TIE, " ")


def commented(code: str, comment: str) -> str:
    return textwrap.indent(filled(comment, WIDTH - 6) + "\n", "// ").lstrip() + code


def filled(comment: str, width: int = WIDTH) -> str:
    """The comment with its prose, but not its samples of code, wrapped to the width."""
    lines = comment.splitlines()
    return "\n".join(each if each.startswith(" ") else textwrap.fill(each, width) for each in lines)


def with_body(head: str, body: str) -> str:
    body = textwrap.indent(body, "  ")
    return f"{head} {{\n{body}\n}};" if body else f"{head} {{}};"


def member_code(member: Element) -> str:
    name, kind, value = member.findtext("name"), member.get("kind"), code_of(member, "initializer")
    if kind == "enum":
        values = member.findall("enumvalue")
        lines = (commented(f"{each.findtext('name')},", comment_of(each)) for each in values)
        return with_body(f"enum class {name}", "\n".join(lines))
    if kind == "define":
        return (
            f"#define {name}({', '.join(p.findtext('defname', '') for p in member.iter('param'))})"
        )
    if kind == "typedef":
        return wrapped(f"using {name} = {code_of(member, 'type')}{code_of(member, 'argsstring')};")
    traits = {
        "friend": kind == "friend",
        "static": member.get("static") == "yes",
        "explicit": member.get("explicit") == "yes",
        "virtual": member.get("virt") in ("virtual", "pure-virtual"),
    }
    words = [word for word, applies in traits.items() if applies]
    start = " ".join([*words, code_of(member, "type").removeprefix("friend ")]).strip()
    if len(value) > WIDTH // 2:
        value = "= ..."
    value = f" {value}" if value.startswith("=") else value
    return wrapped(f"{start} {name}{code_of(member, 'argsstring')}{value};")


def place_of(element: Element) -> tuple[Path, int]:
    place = next(element.iterfind("location")).attrib
    return ROOT / place["file"], int(place["line"])


def declared(element: Element, name: str, code: str, members: tuple[Entry, ...]) -> Declaration:
    name = name.removeprefix("tendril::")
    return Declaration(name, *place_of(element), code, comment_of(element), members)


def is_public(member: Element) -> bool:
    match member.get("kind"):
        case "define":
            return bool(comment_of(member))
        case "friend":
            return bool(member.findtext("argsstring"))
        case "variable" if "detail::" in code_of(member, "type") and member.get("static") == "yes":
            return False
        case _:
            return member.get("prot") == "public"


def declarations_in(scope: Element, compounds: dict[str, Element]) -> Iterator[Declaration]:
    """The public members of a namespace or a class, or the macros of a file."""
    is_file = scope.get("kind") == "file"
    prefix = "" if is_file else f"{scope.findtext('compoundname')}::"
    for member in filter(is_public, scope.iter("memberdef")):
        if not is_file or member.get("kind") == "define":
            code = template_of(member) + member_code(member)
            yield declared(member, prefix + member.findtext("name", ""), code, ())
    for inner in () if is_file else scope.iterfind("innerclass[@prot='public']"):
        # A specialisation, such as Node<Tensor>, is not a name of its own.
        if inner.attrib["refid"] in compounds and "<" not in (inner.text or ""):
            yield class_of(compounds[inner.attrib["refid"]], compounds)


def class_of(compound: Element, compounds: dict[str, Element]) -> Declaration:
    name = code_of(compound, "compoundname")
    # Doxygen lists a member twice if another header defines it.
    file = place_of(compound)[0]
    members = entries_of(each for each in declarations_in(compound, compounds) if each.file == file)
    bases = [f"public {b.text}" for b in compound.iterfind("basecompoundref[@prot='public']")]
    head = f"{compound.get('kind')} {re.sub(r'^([A-Za-z_]+::)+', '', name)}"
    head += f" : {', '.join(bases)}" if bases else ""
    body = with_body(head, "\n\n".join(commented(each.code, each.comment) for each in members))
    if compound.get("kind") == "class":
        body = body.replace("{\n", "{\n public:\n", 1)
    return declared(compound, name, template_of(compound) + body, members)


def concept_of(compound: Element) -> Declaration:
    name = compound.findtext("compoundname", "")
    text = "".join(next(compound.iterfind("initializer")).itertext())
    code = re.sub(rf"{name} = *", f"{name.rpartition('::')[2]} = ", text).strip() + ";"
    return declared(compound, name, code, ())


@functools.cache
def text_of(file: Path) -> str:
    return file.read_text("utf-8")


def continues(group: list[Declaration], declaration: Declaration) -> bool:
    """Whether it is an overload of one in the group, or follows them without a blank line."""
    previous = group[-1]
    if declaration.comment or previous.members or declaration.members:
        return False
    lines = text_of(declaration.file).splitlines()
    is_overload = any(each.name == declaration.name for each in group)
    return is_overload or all(lines[previous.line : declaration.line])


def entries_of(declarations: Iterable[Declaration]) -> tuple[Entry, ...]:
    groups: list[list[Declaration]] = []
    for declaration in sorted(declarations, key=lambda each: each.line):
        if not groups or not continues(groups[-1], declaration):
            groups.append([])
        groups[-1].append(declaration)
    return tuple(Entry(tuple(group)) for group in groups)


def notes_in(text: str) -> Iterator[Note]:
    """Doxygen attaches every comment to one name, so it has no place for these."""
    for found in re.finditer(r"(?:^//.*\n)+(?=\n|namespace )", text, re.MULTILINE):
        before = text[: found.start()]
        boundaries = re.findall(r"^(?:\}  // )?namespace .*", before, re.MULTILINE)
        if not boundaries or not boundaries[-1].endswith("detail {"):
            yield Note(before.count("\n"), re.sub(r"^///? ?", "", found[0], flags=re.MULTILINE))


def header_of(file: Path, declarations: list[Declaration]) -> Header:
    path = file.as_posix().rpartition("include/tendril/")[2]
    entries = entries_of(declarations)
    described = (
        Entry((with_its_users(e.declarations[0], declarations), *e.declarations[1:]))
        for e in entries
    )
    return Header(path, tuple(notes_in(text_of(file))), tuple(described))


def with_its_users(declaration: Declaration, neighbours: list[Declaration]) -> Declaration:
    """A type of options or results gets its meaning from the calls that name it."""
    name = declaration.name.rpartition("::")[2]
    if declaration.comment or not re.match(r"struct |enum ", declaration.code):
        return declaration
    users = dict.fromkeys(
        f"`{each.name}`"
        for each in neighbours
        if each.name != declaration.name and re.search(rf"\b{name}\b", each.code)
    )
    return replace(declaration, comment=f"Used by {', '.join(users)}." if users else "")


def parse_headers() -> dict[str, Element]:
    """Doxygen's record of each file, namespace, class and concept, by its id."""
    with tempfile.TemporaryDirectory(prefix="tendril-doxygen-") as folder:
        settings = Path(__file__).with_name("Doxyfile").read_text("utf-8")
        settings += f'OUTPUT_DIRECTORY = "{folder}"\n'
        command = ["doxygen", "-"]
        subprocess.run(command, input=settings.encode(), cwd=ROOT, check=True, capture_output=True)
        trees = (ElementTree.parse(file) for file in Path(folder).glob("xml/*.xml"))
        return {each.attrib["id"]: each for tree in trees for each in tree.iterfind("compounddef")}


def read() -> list[Header]:
    """Raises FileNotFoundError if Doxygen is not installed."""
    compounds = parse_headers()
    files: dict[Path, list[Declaration]] = defaultdict(list)
    for compound in compounds.values():
        found: Iterable[Declaration] = ()
        kind, is_ours = compound.get("kind"), PUBLIC.fullmatch(code_of(compound, "compoundname"))
        if kind == "file" or (kind == "namespace" and is_ours):
            found = declarations_in(compound, compounds)
        elif kind == "concept" and is_ours:
            found = [concept_of(compound)]
        for declaration in found:
            files[declaration.file].append(declaration)
    return sorted((header_of(*each) for each in files.items()), key=lambda header: header.path)
