"""Imports run one way, and each part loads only the libraries that it may count on."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mreps

SOURCE = Path(__file__).parents[1] / "src"
LAYERS = [
    *("base", "imaging", "mechanics", "medial", "radiotherapy", "shape", "fitting", "learning"),
    *("alignment", "appearance", "uncertainty", "segmentation", "editing", "training"),
    *("phantoms", "io", "workflows", "reports", "cli"),
]
IN_SLICER = {"mreps", "numpy", "scipy", "vtkmodules", "SimpleITK", "pydicom", *sys.stdlib_module_names}
BESIDES = {"base": {"distributed"}, "reports": {"matplotlib", "contourpy"}, "cli": {"rich"}}


def imports(folder):
    """Yield (file, dotted name) for every import under a folder, wherever it stands in the file."""
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from ((file.name, f"{node.module}.{alias.name}") for alias in node.names)


def reaching_past(folder, allowed):
    inner = [(file, name) for file, name in imports(folder) if name.startswith("mreps.")]
    return [(file, name) for file, name in inner if name.split(".")[1] not in {*allowed, "__version__"}]


def test_every_folder_has_its_place_in_the_order():
    assert {file.parent.name for file in SOURCE.glob("mreps/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_above_it(layer):
    assert reaching_past(SOURCE / "mreps" / layer, LAYERS[: LAYERS.index(layer) + 1]) == []


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_uses_only_its_libraries(layer):
    used = {name.split(".")[0] for _, name in imports(SOURCE / "mreps" / layer)}
    assert used - IN_SLICER - BESIDES.get(layer, set()) == set()


def test_the_panels_import_neither_reports_nor_the_command_line():
    assert reaching_past(SOURCE / "mreps_slicer", [*LAYERS[:-2], *dir(mreps)]) == []


@pytest.mark.parametrize("folder", ["src/mreps_slicer", "MRepSegmentation", "MRepTraining"])
def test_the_panels_reach_the_engine_through_the_workflows(folder):
    engine = set(LAYERS[LAYERS.index("fitting") : LAYERS.index("phantoms")])
    inner = [(file, name) for file, name in imports(SOURCE.parent / folder) if name.startswith("mreps.")]
    assert [(file, name) for file, name in inner if name.split(".")[1] in engine] == []


@pytest.mark.parametrize("module", ["MRepSegmentation", "MRepTraining"])
def test_a_section_imports_neither_its_panel_nor_another_section(module):
    whole = re.compile(rf"{module}Lib\.(panel|\w+_section)\.")
    assert {file for file, name in imports(SOURCE.parent / module) if whole.match(name)} == {"panel.py"}


def test_compare_loads_neither_the_engine_nor_matplotlib():
    program = "import sys, mreps; mreps.compare; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "mreps.workflows.compare" in loaded and not {"mreps.medial", "matplotlib"} & set(loaded.split())


def test_help_loads_no_large_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mreps", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "scipy", "rich", "matplotlib", "SimpleITK", "vtkmodules", "pydicom"}
