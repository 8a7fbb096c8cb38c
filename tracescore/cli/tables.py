"""Plain text in columns."""

from collections.abc import Iterator, Sequence

from tracescore.common.text import printable


def table_lines(rows: Sequence[Sequence[str]], *, text_columns: int) -> Iterator[str]:
    """The first columns are text, and the rest are figures, which are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [str.ljust if index < text_columns else str.rjust for index in range(len(widths))]
    for row in cells:
        yield "  ".join(align(cell, width) for align, cell, width in zip(sides, row, widths, strict=True))
