import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

import mreps
from mreps.base.errors import InputError
from mreps.base.parallel import running

distributed = pytest.importorskip("distributed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def test_a_worker_that_joins_late_gets_one_thread_and_the_version_check(tmp_path):
    old = shutil.copytree(
        mreps.__path__[0],
        tmp_path / "old/mreps",
        copy_function=shutil.copy,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    with (old / "__init__.py").open("a") as file:
        file.write('\n__version__ = "0.0.1"\n')
    workers = []

    def join(*paths):
        words = [
            "dask",
            "worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--nthreads",
            "1",
            "--no-dashboard",
        ]
        words += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path]
        own = {
            "PYTHONPATH": os.pathsep.join([*paths, *sys.path]),
            "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "7",
        }
        workers.append(
            subprocess.Popen([sys.executable, "-m", *words], env=os.environ | own, stderr=subprocess.DEVNULL)
        )

    with distributed.LocalCluster(n_workers=0, processes=True, **LOCAL) as cluster:
        try:
            with running(scheduler=cluster.scheduler_address) as (executor, _):
                join()
                assert list(executor.map(os.getenv, ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"])) == ["1"]
                workers[0].kill()
                join(str(old.parent))
                with pytest.raises(ConnectionError, match=r"mreps \(0\.0\.1\) is not this one"):
                    list(executor.map(partial(os.mkdir), [tmp_path / "written"]))
            assert not (tmp_path / "written").exists() and not cluster.scheduler.worker_plugins.keys() - {
                "shuffle"
            }
            with pytest.raises(InputError, match=r"0\.0\.1"):
                running(scheduler=cluster.scheduler_address).__enter__()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
