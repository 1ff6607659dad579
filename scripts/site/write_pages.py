"""Writes a Zensical project to build/site, with the manual and the API reference as its pages.

The site keeps the repository's layout, so a link works the same way in both.
"""

import html
import json
import re
import shutil
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import api_reference
from api_reference import ROOT, Entry, Header

LINK = re.compile(r"\[([^\]]+)\]\((?!https?:)([^)#\s]+)[^)]*\)")
API_PAGE = "docs/api.md"
PROJECT = ROOT / "build/site"


def page_path(header: Header) -> str:
    return f"api/{header.path.removesuffix('.hpp')}.md"


def escaped(comment: str) -> str:
    """Keeps `<` outside code from being taken for HTML."""
    pattern = re.compile(r"(`[^`]*`|^ {4}.*)|<", re.MULTILINE)
    return pattern.sub(lambda match: match[1] or "&lt;", comment)


def section_of(entry: Entry) -> str:
    title = html.escape(", ".join(entry.names)).replace("*", r"\*")
    return f"## {title}\n\n```cpp\n{entry.code}\n```\n\n{escaped(entry.comment)}\n"


def page_of(header: Header) -> str:
    start = f"# {header.path}\n\n`#include <tendril/{header.path}>`\n"
    parts = [(note.line, escaped(note.text)) for note in header.notes]
    parts += [(entry.line, section_of(entry)) for entry in header.entries]
    return "\n".join([start, *(text for _, text in sorted(parts))])


def index_of_names(headers: list[Header]) -> str:
    rows = ["\n## Names by header\n\n| header | names |\n| --- | --- |"]
    for header in headers:
        names = dict.fromkeys(name for entry in header.entries for name in entry.names)
        rows.append(f"| [{header.path}]({page_path(header)}) | `{'`, `'.join(names)}` |")
    return "\n".join(rows)


def manual_navigation() -> list[dict[str, Any]]:
    """The pages in the first column of the README's tables, under the README's headings."""
    manual = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    sections = []
    for section in manual.split("\n### ")[1:]:
        cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
        links = [(title, path) for title, path in LINK.findall(cells) if path != API_PAGE]
        pages = [{title[0].upper() + title[1:]: path} for title, path in links]
        sections.append({section.partition("\n")[0]: pages})
    return sections


def api_navigation(headers: list[Header]) -> list[Any]:
    folders = defaultdict(list)
    for header in headers:
        path = PurePosixPath(header.path)
        folders[str("tendril" / path.parent)].append({path.name: f"docs/{page_path(header)}"})
    return [API_PAGE, *({folder: pages} for folder, pages in sorted(folders.items()))]


def linked_files(page: Path) -> set[Path]:
    targets = (page.parent / path for _, path in LINK.findall(page.read_text("utf-8")))
    return {target.resolve() for target in targets if target.is_file()}


def with_plain_bars(page: str) -> str:
    """GitHub needs a backslash before a bar in a table's code, and Zensical would show it."""
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), page)


def write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def write_pages(folder: Path, headers: list[Header]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    pages = {*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")}
    for file in set().union(*map(linked_files, pages)) - pages:
        write(folder / file.relative_to(ROOT), file.read_bytes())
    for page in pages:
        text = with_plain_bars(page.read_text("utf-8"))
        text += index_of_names(headers) if page == ROOT / API_PAGE else ""
        write(folder / page.relative_to(ROOT), text.encode())
    write(folder / "wide.css", Path(__file__).with_name("wide.css").read_bytes())
    for header in headers:
        write(folder / "docs" / page_path(header), page_of(header).encode())


def main() -> None:
    headers = api_reference.read()
    write_pages(PROJECT / "pages", headers)
    navigation = [{"Home": "README.md"}, *manual_navigation(), {"API": api_navigation(headers)}]
    settings = Path(__file__).with_name("settings.yml").read_text("utf-8")
    write(PROJECT / "mkdocs.yml", f"{settings}\nnav: {json.dumps(navigation)}\n".encode())


if __name__ == "__main__":
    main()
