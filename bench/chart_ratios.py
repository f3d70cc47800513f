"""Draws each row's speed over a rival's against its work, from gridstride-bench's --json file, as an SVG.

chart_ratios.py RESULTS SUITE RIVAL OUT.svg --title TEXT
"""

import argparse
import json
import math
from pathlib import Path

from chart import BOTTOM, COLOURS, HEIGHT, LEFT, TOP, WIDTH, text

RIGHT = 24
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def read(results: Path, suite: str, rival: str) -> list[tuple[float, float]]:
    """The decimal logarithm of each row's multiply-adds, and its ratio."""
    rows = [row for row in map(json.loads, results.read_text().splitlines()) if row["suite"] == suite]
    if not rows:
        raise SystemExit(f"{results} has no row of the suite {suite}")
    return [(math.log10(row["operations"] / 2), row["seconds"][rival] / row["seconds"]["gridstride"]) for row in rows]


def draw(points: list[tuple[float, float]], title: str) -> str:
    least, most = math.floor(min(points)[0]), math.ceil(max(points)[0])
    top = math.ceil(max(ratio for _, ratio in points))

    def across(power: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (power - least) / (most - least)

    def up(ratio: float) -> float:
        return HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * ratio / top

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font:12px sans-serif">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 24, title, 'font-size="15" font-weight="bold"'),
        text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 10, "multiply-adds"),
    ]
    for ratio in range(top + 1):
        colour = COLOURS[1] if ratio == 1 else "#e5e7eb"
        parts.append(f'<path d="M{LEFT} {up(ratio):.1f}H{WIDTH - RIGHT}" stroke="{colour}"/>')
        parts.append(text(LEFT - 8, up(ratio) + 4, f"{ratio} x", 'text-anchor="end"'))
    for power in range(least, most + 1):
        parts.append(text(across(power), HEIGHT - BOTTOM + 18, "10" + str(power).translate(SUPERSCRIPTS)))
    parts.append(f'<g fill="{COLOURS[0]}" fill-opacity="0.7">')
    parts.extend(f'<circle cx="{across(power):.1f}" cy="{up(ratio):.1f}" r="3"/>' for power, ratio in points)
    return "\n".join([*parts, "</g></svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("suite")
    parser.add_argument("rival")
    parser.add_argument("out", type=Path)
    parser.add_argument("--title", required=True)
    options = parser.parse_args()
    options.out.write_text(draw(read(options.results, options.suite, options.rival), options.title))


if __name__ == "__main__":
    main()
