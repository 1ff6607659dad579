"""Fails if a link in the manual leads to no file, or to no heading of it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def prose_of(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```|<!--.*?-->", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings}


def broken_links(page: Path) -> list[str]:
    prose = re.sub(r"`[^`\n]*`", "code", prose_of(page))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.relative_to(ROOT)}: {link}")
    return broken


if __name__ == "__main__":
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    sys.exit("\n".join(link for page in pages for link in broken_links(page)) or 0)
