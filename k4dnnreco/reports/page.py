# SPDX-License-Identifier: Apache-2.0
"""A self-contained HTML page of text, tables and plots, with its figures beside it as JSON."""

import base64
import io
import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: 0.15rem 0.8rem; text-align: right; white-space: nowrap }
th { border-bottom: 1px solid }
th:first-child, td:first-child { text-align: left }
tr:nth-child(even) { background: #f2f2f2 }
summary { cursor: pointer }
"""


def page(title: str, parts: Iterable[str]) -> str:
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n" + "\n".join(parts) + "\n</html>\n"
    )


def heading(title: str) -> str:
    return f"<h2>{escape(title)}</h2>"


def text(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def folded(title: str, *parts: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{''.join(parts)}</details>"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def plot(figure: Figure, description: str) -> str:
    figure.savefig(content := io.BytesIO(), format="png", dpi=100)
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'


def as_json(figures: Any) -> str:
    """Named tuples become objects, and NaN becomes null."""
    return json.dumps(_plain(figures), allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    value = value._asdict() if hasattr(value, "_asdict") else value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
