"""What all the tests share."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from mreps.base.executor import ONE_THREAD

os.environ.update(ONE_THREAD)  # before numpy loads: the test processes share the cores

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
TRAINING_DAYS = 4


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data of ../shared is not there")
    return SHARED


@dataclass(frozen=True)
class Days:
    images: list[Path]
    labels: list[Path]


@pytest.fixture(scope="session")
def phantom_days(tmp_path_factory):
    """Files of days 1 to 6 of the coarse pelvis phantom. `phantom_prior` has not seen the last two."""
    from mreps.phantoms.pelvis import COARSE
    from mreps.workflows.demo import write_days

    return Days(*write_days(tmp_path_factory.mktemp("days"), range(1, 7), spacing=COARSE))


@pytest.fixture(scope="session")
def phantom_prior_file(phantom_days, tmp_path_factory):
    """A prior of bladder=1, prostate=2 and rectum=3, trained once on days 1 to 4. Do not write to it."""
    from locket import lock_file

    import mreps
    from mreps.phantoms.pelvis import LABELS

    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "pelvis.mprior"
    path = Path(os.environ.get("MREPS_TEST_PRIOR", path))  # CI's runs on Linux and under Wine share one
    with lock_file(path.with_suffix(".lock")):  # one test process trains it for all
        if not path.exists():
            mreps.train(
                phantom_days.images[:TRAINING_DAYS], phantom_days.labels[:TRAINING_DAYS], LABELS, out=path
            )
    return path


@pytest.fixture(scope="session")
def phantom_prior(phantom_prior_file):
    import mreps

    return mreps.load_prior(phantom_prior_file)


@pytest.fixture
def brief_training(monkeypatch):
    """Train networks for a moment only, in this process: for tests of the plumbing round training."""
    monkeypatch.setattr("mreps.appearance.learned.training.COPIES", 2)
    monkeypatch.setattr("mreps.training.networks.LOCALISER_STEPS", 500)
    monkeypatch.setattr("mreps.training.networks.STEPS", 250)
    monkeypatch.setattr("mreps.base.parallel.usable_cores", lambda: 1)
