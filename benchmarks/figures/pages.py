"""Tables in Markdown, and their places in the manual.

A table stands between `<!-- table NAME, source DIGEST -->` and `<!-- end -->`.
"""

import re

_PLACE = re.compile(r"<!-- table ([\w-]+), source (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def markdown(heads, rows):
    lines = [heads, *rows]
    head, *rest = ("| " + " | ".join(map(str, line)) + " |" for line in lines)
    return "\n".join([head, "|" + "---|" * len(heads), *rest])


def number(value, digits=3):
    return re.sub(r"^0\.", ".", f"{value:.{digits}f}")


def figure(value, digits=3, *, at_least=None, at_most=None, missed=False):
    """Return a figure, in bold if it misses a bound; then with a digit more, if rounding would hide why."""
    if value is None:
        return "none"
    bound = at_most if at_least is None else at_least
    if bound is not None and (value > bound if at_least is None else value < bound):
        missed, digits = True, digits + (round(value, digits) == bound)
    return f"**{number(value, digits)}**" if missed else number(value, digits)


def target(bound):
    return "" if bound is None else f" ({re.sub(r'^0[.]', '.', f'{bound:g}')})"


def with_table(text, name, source, table):
    def placed(found):
        return (
            f"<!-- table {name}, source {source} -->\n{table}\n<!-- end -->" if found[1] == name else found[0]
        )

    return _PLACE.sub(placed, text)


def sources(text):
    """Return the digest of the source that each table was measured with."""
    return dict(_PLACE.findall(text))
