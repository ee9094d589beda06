"""The verbs that end with a page or a picture. Each has a module, so that it loads only what it needs."""

from collections.abc import Callable
from functools import wraps


def then[**P, T](verb: Callable[P, T], draw: Callable[[T], None]) -> Callable[P, T]:
    """Return the verb, with `draw` called on its value."""

    @wraps(verb)
    def both(*args: P.args, **keywords: P.kwargs) -> T:
        value = verb(*args, **keywords)
        draw(value)
        return value

    return both
