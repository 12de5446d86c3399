"""Markdown tables, printed a row at a time so that a long run shows its progress."""

import math

Cell = str | float | None


class Table:
    def __init__(self, caption: str, *columns: str, digits: int = 1) -> None:
        self._digits = digits
        print(f"\n{caption}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: Cell) -> None:
        print("|", " | ".join(map(self._text, cells)), "|", flush=True)

    def _text(self, cell: Cell) -> str:
        if isinstance(cell, str | int):
            return str(cell)
        return "–" if cell is None or math.isnan(cell) else f"{cell:.{self._digits}f}"
