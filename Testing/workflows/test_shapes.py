import csv

import numpy as np
import pytest
import SimpleITK as sitk
from support import clinic
from support.verbs import run, touch

import mreps
from mreps.io.meshes import read_surface

SHIFT = np.array([4.0, -3.0, 2.0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An ellipsoid, and the same a fifth larger and shifted; and their fits."""
    folder = tmp_path_factory.mktemp("shapes")
    clinic.save(folder / "labels" / "a.nrrd", clinic.ellipsoid())
    clinic.save(
        folder / "labels" / "b.nrrd", clinic.ellipsoid(None, clinic.CENTRE + SHIFT, 1.2 * clinic.RADII)
    )
    mreps.fit(folder / "labels", "blob=1", out=folder / "fits", jobs=1)
    return folder


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_study_names_its_cases_and_writes_shapes_like_them(folder, tmp_path, capsys):
    assert run(capsys, "study", folder / "fits", "--samples", 2, "--out", tmp_path)[0] == 0
    a, b = rows(tmp_path / "cases.csv")
    assert (a["case"], b["case"]) == ("a", "b")
    assert float(b["volume_ml"]) / float(a["volume_ml"]) == pytest.approx(1.2**3, rel=0.05)
    assert [row["compactness"] for row in rows(tmp_path / "modes.csv")] == ["1"]
    volumes = {read_surface(path).volume_mm3 / 1000 for path in (tmp_path / "samples").glob("*.vtp")}
    assert [0.5 * float(a["volume_ml"]) < ml < 2 * float(b["volume_ml"]) for ml in volumes] == [True, True]


def test_a_priors_cases_are_numbered(phantom_prior):
    assert [row["case"] for row in mreps.study(phantom_prior, "Bladder").cases] == ["1", "2", "3", "4"]


def test_a_warp_carries_labels_and_points_and_simpleitk_reads_it_the_same_way(folder, tmp_path, capsys):
    a, b = (folder / "labels" / f"{case}.nrrd" for case in "ab")
    points = clinic.save_markups(tmp_path / "p.mrk.json", clinic.markup([clinic.CENTRE]))
    days = folder / "fits" / "a", folder / "fits" / "b" / "blob.mrep.json"
    assert (
        run(capsys, "warp", *days, "--like", a, "--labels", b, "--points", points, "--out", tmp_path)[0] == 0
    )
    assert mreps.compare(tmp_path / "b.warped-labels.nrrd", a, "blob").median("blob") > 0.93
    moved = [float(rows(tmp_path / "points.csv")[0][f"moving_{axis}"]) for axis in "xyz"]
    assert moved == pytest.approx(clinic.CENTRE + SHIFT, abs=1.5)
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "warp.nrrd", sitk.sitkVectorFloat64))
    assert field.TransformPoint(clinic.CENTRE) == pytest.approx(moved, abs=0.1)


@pytest.mark.parametrize(
    ("verb", "names"),
    [
        (lambda a, **out: mreps.study(a.parent, samples=1, **out), ["cases.csv", "samples/blob-001.vtp"]),
        (lambda a, **out: mreps.warp(a, a.with_name("b"), **out), ["warp.nrrd"]),
        (lambda a, **out: mreps.compare(a, a, "blob", **out), ["comparison.csv", "comparison.html"]),
    ],
    ids=["study", "warp", "compare"],
)
def test_the_users_files_are_kept_and_a_second_run_keeps_nothing_more(folder, tmp_path, caplog, verb, names):
    for path in touch(tmp_path, *names):
        path.write_text("mine")
    for _ in range(2):
        verb(folder / "fits" / "a", out=tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("kept-*")] == ["mine"] * len(names)
    assert caplog.text.count("has been kept as kept-1-") == len(names) and not list(tmp_path.glob(".*"))


def test_a_warp_takes_none_for_all_organs_one_file_to_carry_and_points_in_memory(folder, tmp_path):
    a, b = (folder / "labels" / f"{case}.nrrd" for case in "ab")
    days = folder / "fits" / "a", folder / "fits" / "b"
    mreps.warp(*days, organs=None, like=a, labels=b, points=clinic.CENTRE, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"warp.nrrd", "b.warped-labels.nrrd", "points.csv"}


def test_a_folder_without_m_reps_is_refused(folder):
    with pytest.raises(mreps.InputError, match="holds no m-rep"):
        mreps.warp(folder / "labels", folder / "fits" / "a")
    with pytest.raises(mreps.InputError, match="holds no cases with m-reps"):
        mreps.study(folder / "labels")
