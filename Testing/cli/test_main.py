import inspect
import signal
import subprocess
import sys

import psutil
import pytest
from support import jobs
from support.verbs import blobs, run

import mreps
from mreps.cli import console
from mreps.cli.arguments import parser

COMMANDS = parser()._subparsers._group_actions[0].choices


@pytest.mark.parametrize("verb", COMMANDS)
def test_every_option_is_a_keyword_of_the_librarys_verb(verb):
    options = {action.dest for action in COMMANDS[verb]._actions} - {"help"}
    assert options == set(inspect.signature(getattr(mreps, verb)).parameters) - {"progress"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("fit nowhere --organ a=1 --out o", "nowhere does not exist"),
        ("fit LABELS --out o", "No organ is named. Add --organ"),
        ("fit LABELS --organ liver=9 --out o", "It holds the label values 1, 2, 3"),
        ("fit LABELS --organ bladder --out o", "NAME=VALUE"),
        ("fit LABELS --organ a=1 --out torn.mprior", "cannot be written"),
        ("fit LABELS --organ a=1 --out o --jobs 0", "at least 1"),
        ("train IMAGE LABELS --organ a=1", "--out FILE.mprior"),
        ("train IMAGE LABELS --out p.mprior", "No organ is named"),
        ("train IMAGE --organ a=1 --out p.mprior", "The labels are missing"),
        ("train IMAGE LABELS --add-to PRIOR --align image --out p.mprior", "keeps its alignment"),
        ("forget PRIOR --number 9 --out p.mprior", "from 1 to 4"),
        ("forget PRIOR --out p.mprior", "which scan"),
        ("segment IMAGE --out o", "nothing to start from"),
        ("segment IMAGE --contours LABELS --out o", "No organ is named"),
        ("segment IMAGE --prior torn.mprior --out o", "damaged"),
        ("segment IMAGE --prior PRIOR --organ liver --out o", "Choose among: bladder, prostate, rectum"),
        ("segment IMAGE --prior PRIOR --format rtstruct --out o", "DICOM series"),
        ("segment IMAGE --prior PRIOR --tolerance -1 --out o", "positive"),
        ("segment IMAGE --prior PRIOR --ends rectum 1 top --out o", "two heights"),
        ("segment torn.mprior --prior PRIOR --out o", "not an image"),
        ("edit . IMAGE --organ a --points x --out o", "that `segment` wrote"),
        ("evaluate IMAGE LABELS --organ a=1 --out o", "at least two cases"),
        ("compare LABELS LABELS --organ a=1 --tolerance nan --out o", "positive"),
        ("info torn.mprior", "damaged"),
    ],
)
def test_bad_input_gets_a_short_message(
    line, cause, phantom_days, phantom_prior_file, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "torn.mprior").write_bytes(phantom_prior_file.read_bytes()[:4000])
    files = {"IMAGE": phantom_days.images[4], "LABELS": phantom_days.labels[4], "PRIOR": phantom_prior_file}
    code, output, errors = run(capsys, *(files.get(word, word) for word in line.split()))
    assert (code, output) == (2, "")
    assert cause in errors
    assert len(errors.splitlines()) <= 2


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_shown_in_a_log_and_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr(console, "LINE_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_display() as progress:
        progress(0.25, "Segmenting [/b]")
    errors = capsys.readouterr().err
    assert "25%" in errors
    assert "Segmenting [/b]" in errors
    assert ("\x1b[" in errors) == terminal


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_an_interrupt_ends_the_command_and_its_workers_without_a_traceback(tmp_path):
    words = "fit", blobs(tmp_path / "labels", 8), "--organ", "a=1", "--out", tmp_path / "out", "--jobs", "2"
    with subprocess.Popen(
        [sys.executable, "-m", "mreps", *words],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as command:
        jobs.wait_for(lambda: list((tmp_path / "out").glob(".*.unfinished")))
        workers = psutil.Process(command.pid).children()
        command.send_signal(signal.SIGINT)
        errors = command.communicate(timeout=60)[1]
    assert (command.returncode, len(workers)) == (130, 2)
    assert "interrupted" in errors
    assert "Traceback" not in errors
    assert not any(worker.is_running() for worker in workers)
