"""Rounds of figures, and their medians as Markdown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

Figures = dict[str, float]


def format_number(number: float) -> str:
    """Whole if it is large or a count, and otherwise to about three digits."""
    if abs(number) >= 100 or isinstance(number, int):
        return f"{number:,.0f}"
    return f"{number:.1f}" if abs(number) >= 10 else f"{number:.2f}"


@dataclass
class Table:
    caption: str
    rounds: dict[str, list[Figures]] = field(default_factory=dict)
    ratios: dict[str, Figures] = field(default_factory=dict)

    def add(self, row: str, figures: Figures) -> None:
        self.rounds.setdefault(row, []).append(figures)

    def median(self, row: str, column: str) -> float:
        return statistics.median(figures[column] for figures in self.rounds[row])

    def compare(self, label: str, row: str, others: Sequence[str], columns: Sequence[str]) -> None:
        """Adds a row: the ratios of `row` to the highest of those `others` that were measured."""
        measured = [other for other in others if other in self.rounds]
        if measured:
            self.ratios[label] = {
                column: self.median(row, column) / max(self.median(o, column) for o in measured)
                for column in columns}

    def _cell(self, row: str, column: str, with_range: bool) -> str:
        values = [figures[column] for figures in self.rounds[row] if column in figures]
        if not values:
            return ""
        low, middle, high = map(format_number, (min(values), self.median(row, column), max(values)))
        return f"{middle} ({low} to {high})" if with_range and low != high else middle

    def markdown(self) -> str:
        """The first column also shows the lowest and the highest round."""
        columns = list(dict.fromkeys(c for rounds in self.rounds.values() for c in rounds[0]))
        lines = [["", *columns], ["---", *["---:"] * len(columns)]]
        lines += [[row, *(self._cell(row, c, c == columns[0]) for c in columns)]
                  for row in self.rounds]
        lines += [[label, *(f"**{ratios[c]:.2f}×**" if c in ratios else "" for c in columns)]
                  for label, ratios in self.ratios.items()]
        return "\n".join([self.caption, "", *(f"| {' | '.join(cells)} |" for cells in lines)])
