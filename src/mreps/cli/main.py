"""From arguments to a verb of the library, and from its outcome to an exit code."""

import atexit
import gc
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import mreps
from mreps.base.errors import CaseFailed, InputError
from mreps.base.words import counted
from mreps.cli.arguments import parse

BAD_INPUT, INTERRUPTED = 2, 130
_ALONE = ("edit", "info", "review", "study", "warp")  # these verbs have no cases to spread


def main(words: Sequence[str] | None = None) -> int:
    verb, arguments = parse(words)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a case's name may not suit the terminal
    try:
        return _run(verb, arguments)
    except CaseFailed as error:
        print(f"failed: {error}", file=sys.stderr)
    except (InputError, ConnectionError) as error:
        print(f"mreps: {error}", file=sys.stderr)
    except OSError as error:
        print(f"mreps: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
    except KeyboardInterrupt:
        print("mreps: interrupted. Run the same command again to go on from here.", file=sys.stderr)
        return INTERRUPTED
    return BAD_INPUT


def _run(verb: str, arguments: dict[str, Any]) -> int:
    from mreps.base.parallel import running
    from mreps.base.tuning import tune_process
    from mreps.cli.console import progress_display, remarks

    atexit.register(gc.freeze)  # spares the last collection, a tenth of a second with these libraries
    with remarks() as seen:
        if verb in _ALONE:
            tune_process()
            value = getattr(mreps, verb)(**arguments)
        else:
            workers = arguments.pop("jobs", None), arguments.pop("scheduler", None)
            module = f"mreps.workflows.{'train' if verb in ('forget', 'upgrade') else verb}"
            early: Any = {"cases": _cases_expected(verb, arguments), "preload": [module]}
            with progress_display() as display, running(*workers, display, **early) as (executor, progress):
                tune_process()  # it loads NumPy, so the workers start first
                value = getattr(mreps, verb)(**arguments, jobs=executor, progress=progress)

    from mreps.cli import summaries

    print(getattr(summaries, verb)(value, arguments))
    if seen.failures:
        print(f"mreps: {counted(seen.failures, 'failure')}, named above; the rest is done.", file=sys.stderr)
    return BAD_INPUT if seen.failures else 0


def _cases_expected(verb: str, arguments: dict[str, Any]) -> int:
    """Guess, from names alone, how many workers can load their libraries while this process loads its own."""
    if verb == "demo":
        return 4
    given = arguments.get("images") or arguments.get("labels")
    entries = map(Path, given) if isinstance(given, set) else Path(given).glob("[!.]*") if given else ()
    found = sum(path.is_dir() or path.suffix in (".gz", ".nii", ".nrrd", ".mha") for path in entries)
    return max(found, 2) if verb in ("train", "forget") else found  # even one case trains two networks
