"""Settings for a process that runs nothing but mreps: the command, and a worker. A caller's is left alone."""

import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

from mreps.base.executor import ONE_BLAS_THREAD


def tune_process() -> None:
    """Call it before NumPy and SciPy load."""
    os.environ.update(ONE_BLAS_THREAD | dict(os.environ))  # the matrices here are small
    _defer_numpys_tools()


def _defer_numpys_tools() -> None:
    """SciPy copies every name of NumPy, which would load these, and pytest with them: a fifth of start-up."""
    import numpy

    for name in "f2py", "testing":
        if (whole := f"numpy.{name}") not in sys.modules and (spec := find_spec(whole)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[whole] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
