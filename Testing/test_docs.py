"""The manual's examples run, its links lead somewhere, and it names every option."""

import csv
import doctest
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.verbs import run

import mreps
from mreps.cli.arguments import parser
from mreps.phantoms.pelvis import COARSE

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    assert found
    return found


def shrink_the_demo(monkeypatch, prior):
    """Give the demo fewer, coarser days and a ready prior."""
    monkeypatch.setattr("mreps.workflows.demo.TRAINING_DAYS", range(1, 4))
    monkeypatch.setattr("mreps.workflows.demo.COURSE_DAYS", [7])
    monkeypatch.setattr("mreps.mechanics.deformation.MOST_NODES", 15_000)
    monkeypatch.setattr("mreps.workflows.demo.SPACING", COARSE)
    monkeypatch.setattr("mreps.workflows.demo.train", lambda *_, **__: prior)


@pytest.fixture(scope="module")
def first_demo(phantom_prior, phantom_prior_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    shutil.copy(phantom_prior_file, folder / "pelvis.mprior")
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink_the_demo(monkeypatch, phantom_prior)
        shown = mreps.demo(folder, jobs=1)
    assert shown.picture.read_bytes().startswith(b"\x89PNG")
    assert min(measures.dice for measures in shown.scores.values()) > 0.85
    assert shown.course.counted == 1 and shown.course.page.is_file()
    return folder


@pytest.fixture
def demo_folder(first_demo, brief_training, phantom_prior, tmp_path, monkeypatch):
    """Work in a copy of the demo's folder."""
    shrink_the_demo(monkeypatch, phantom_prior)
    shutil.copytree(first_demo, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_commands(capsys, *pages):
    script = "".join(block for page in pages for block in blocks(page, "sh")).replace("\\\n", "")
    for line in dict.fromkeys(script.splitlines()):
        program, *words = shlex.split(line)
        code, output, errors = run(capsys, *words)
        assert (program, code) == ("mreps", 0), f"{line}\n{errors}"
        assert output


def test_the_commands_run_after_the_tutorial_on_segmenting(demo_folder, capsys):
    run_commands(capsys, "README.md", "docs/segmenting.md", "docs/commands.md")


def test_the_tutorial_on_checking_runs(demo_folder, capsys):
    run_commands(capsys, "docs/checking.md")


def test_the_tutorial_on_groups_finds_its_bulge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mreps.base.parallel.usable_cores", lambda: 1)
    exec(*blocks("docs/comparing-groups.md", "python"), {})
    run_commands(capsys, "docs/comparing-groups.md")
    table = csv.DictReader(Path("shapes/tests.csv").read_text(encoding="utf-8").splitlines())
    rows = {(row["term"], row["measure"]): row for row in table}
    assert float(rows["group", "shape"]["p"]) < 0.05 < float(rows["age", "shape"]["p"])
    bulge = rows["group", "displacement_map_mm"]
    assert float(bulge["p"]) < 0.01 and float(bulge["effect"]) == pytest.approx(2, abs=0.4)


def test_the_demo_runs_again_but_replaces_no_other_file(demo_folder, tmp_path):
    assert mreps.demo(".").segmentation.resumed and not list(tmp_path.rglob("kept-*"))
    (tmp_path / "new/images/day07.nii.gz").write_text("mine")
    with pytest.raises(mreps.Occupied, match="day07.nii.gz exists"):
        mreps.demo(".")
    assert (tmp_path / "new/images/day07.nii.gz").read_text() == "mine"


def test_the_python_examples_run(demo_folder, capsys):
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert "Stopped" in capsys.readouterr().out


def test_every_verbs_example_runs(demo_folder):
    runner = doctest.DocTestRunner()
    for owner in mreps, *filter(inspect.isfunction, (getattr(mreps, name) for name in mreps.__all__)):
        example = doctest.DocTestParser().get_doctest(
            owner.__doc__, {"mreps": mreps}, owner.__name__, None, 0
        )
        failed, tried = runner.run(example)
        assert tried and not failed, owner.__name__


def test_every_command_and_option_is_in_the_reference():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    commands = parser()._subparsers._group_actions[0].choices
    options = {name for command in commands.values() for name in command._option_string_actions}
    assert set(re.findall(r"^## ([a-z]+)$", text, re.M)) == set(commands)
    assert set(re.findall(r"--[a-z][-a-z]*", text)) - {"--nworkers", "--nthreads"} == options - {
        "-h",
        "--help",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                link
            )
