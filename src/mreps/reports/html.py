"""The parts of a self-contained HTML page. Each escapes the text that it is given."""

from collections.abc import Iterable, Sequence
from html import escape

from mreps import __version__
from mreps.reports.svg import data_link

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2026; background: white; max-width: 68em;
       margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #d5d9df }
table { border-collapse: collapse; margin: 0.8em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.25em 0.7em; text-align: right; border-bottom: 1px solid #e6e8ec }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { max-width: 100% }
figure { margin: 1em 0 }
summary { cursor: pointer }
.failed { background: #fdecea; padding: 0.1em 1em }
footer, small { color: #5c6470 }
footer { margin-top: 3em }
"""


def document(title: str, parts: Iterable[str]) -> str:
    """Return a whole page. The parts are markup."""
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>',
            f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style></head><body>',
            f"<h1>{escape(title)}</h1>",
            *parts,
            f"<footer>mreps {__version__}. Research software, not a medical device.</footer></body></html>",
        ]
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>{line('th', headings)}{''.join(line('td', row) for row in rows)}</table>"


def bullets(items: Iterable[tuple[str, str]]) -> str:
    return "<ul>" + "".join(f"<li>{escape(case)}: {escape(text)}</li>" for case, text in items) + "</ul>"


def picture(svg: str, caption: str) -> str:
    image = f'<img src="{data_link("image/svg+xml", svg.encode())}" alt="{escape(caption)}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
