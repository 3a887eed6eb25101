"""Draws how far each measured ratio is from its target, as SVG."""

from html import escape
from typing import NamedTuple

LABELS, SCALE, ROW = 250, 110, 20
# A bar ends here, however many times better than its target the figure is.
LONGEST = 4


class Figure(NamedTuple):
    name: str
    ratio: float
    target: float
    higher_is_better: bool
    detail: str

    @property
    def lead(self) -> float:
        """How many times better than the target it is."""
        return self.ratio / self.target if self.higher_is_better else self.target / self.ratio

    @property
    def met(self) -> bool:
        return self.lead >= 1

    @property
    def goal(self) -> str:
        return f"at {'least' if self.higher_is_better else 'most'} {self.target:g}×"


def draw(figures: list[Figure]) -> str:
    width = LABELS + SCALE * LONGEST + 170
    height = ROW * (len(figures) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="{LABELS + SCALE}" y="16" text-anchor="middle">target; longer is better</text>',
    ]
    for row, figure in enumerate(figures, 1):
        top, length = ROW * row + 4, SCALE * min(figure.lead, LONGEST)
        color = "#4f9d82" if figure.met else "#c8553d"
        name = escape(figure.name.replace("`", ""))
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="16" fill="{color}"/>',
            f'<text x="{LABELS + max(length, SCALE) + 6:.0f}" y="{top + 13}">'
            f"{figure.ratio:.2f}× ({figure.goal})</text>",
        ]
    line = LABELS + SCALE
    parts.append(f'<path d="M{line} 22V{height - 14}" stroke="#222" stroke-dasharray="3"/></svg>')
    return "\n".join(parts) + "\n"
