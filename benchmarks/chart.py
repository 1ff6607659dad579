"""Draws ratios as an SVG bar chart with a logarithmic axis."""

import math
from dataclasses import dataclass
from html import escape

COLOURS = {"libtorch": "#2f7d5b", "JAX": "#3b6fb6"}
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 150, 150, 50, 20


@dataclass(frozen=True)
class Bar:
    workload: str
    peer: str
    ratio: float
    target: float


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x:.0f} {top:.0f}V{bottom:.0f}" stroke="{colour}" stroke-width="1.5"/>'


def chart(bars: list[Bar], caption: str) -> str:
    """Bars start at 1, so a loss points to the left."""
    values = [1.0, *(value for bar in bars for value in (bar.ratio, bar.target))]
    low, high = math.log10(min(values) / 1.2), math.log10(max(values) * 1.2)
    bottom = TOP + ROW * len(bars)

    def place(ratio: float) -> float:
        return LEFT + (math.log10(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [text(10, 18, "How many times faster Tendril is. The black marks are its targets.")]
    for tick in (10**power for power in range(int(high) + 1)):
        parts += [line(place(tick), TOP - 4, bottom, "#ddd")]
        parts += [text(place(tick), TOP - 8, f"{tick}x", "middle")]
    for row, bar in enumerate(sorted(bars, key=lambda bar: -bar.ratio)):
        y = TOP + ROW * row
        start, end = sorted((place(1), place(bar.ratio)))
        ratio = f"{bar.ratio:.{2 if bar.ratio < 2 else 1 if bar.ratio < 10 else 0}f}"
        outline = f"M{start:.0f} {y + 2}H{end:.0f}v14H{start:.0f}z"
        parts += [
            text(LEFT - 6, y + 13, bar.workload, "end"),
            f'<path d="{outline}" fill="{COLOURS[bar.peer]}"/>',
            line(place(bar.target), y, y + 18, "#000"),
            text(max(end, place(bar.target)) + 6, y + 13, f"{ratio}x {bar.peer}"),
        ]
    parts.append(f'<g font-size="10" fill="#555">{text(10, bottom + 18, caption)}</g>')
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join((opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"))
