import json

import numpy as np
import pytest
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.contours import read_contours
from mreps.io.markups import read_landmarks, read_points

POINTS = np.array([[1.5, -2, 3], [4, 5, -6]])
FCSV = """# Markups fiducial file version = 5.6
# CoordinateSystem = RAS
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
1,-1.5,2,3,0,0,0,1,1,1,0,"apex, left",within 3 mm,,2,0
2,-4,-5,-6,0,0,0,1,1,1,0,bäse,,,2,0
3,0,0,0,0,0,0,1,1,1,0,unplaced,,,0,0
"""


def curve(z, **keys):
    return clinic.markup(clinic.circle(5, 6, z, 10, count=8), "ClosedCurve", **keys)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["fcsv", "mrk.json"])
def test_landmarks_read_the_same_however_they_were_saved(tmp_path, line_end, mark, ending):
    tree = clinic.markup(POINTS * [-1, -1, 1], labels=["apex, left", "bäse"], coordinateSystem="RAS", extra=1)
    tree["controlPoints"][0]["description"] = "within 3 mm"
    tree["controlPoints"].append({"label": "unplaced", "position": "", "positionStatus": "undefined"})
    text = (
        FCSV
        if ending == "fcsv"
        else json.dumps({"markups": [tree], "by": "me"}, indent=1, ensure_ascii=False)
    )
    (tmp_path / f"a.{ending}").write_bytes((mark + text.replace("\n", line_end)).encode())
    landmarks = read_landmarks(tmp_path / f"a.{ending}")
    assert landmarks.names == ("apex, left", "bäse") and landmarks.tolerances_mm.tolist() == [3, 2]
    assert np.array_equal(landmarks.points, POINTS)


def test_a_stray_line_end_within_a_row_makes_no_point(tmp_path):
    (tmp_path / "a.fcsv").write_bytes(FCSV.replace(",2,0", "\r,2,0").encode())
    assert np.array_equal(read_points(tmp_path / "a.fcsv"), POINTS)


@pytest.mark.parametrize("units", ["um", ["um", "UCUM", "micrometer"]])
def test_micrometres_become_millimetres(tmp_path, units):
    path = clinic.save_markups(tmp_path / "a.mrk.json", clinic.markup(POINTS * 1000, coordinateUnits=units))
    assert np.allclose(read_points(path), POINTS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= RAS", "= 2", "LPS or RAS"),
        ("# CoordinateSystem = RAS\n", "", "RAS or LPS"),
        ("bäse", '"Apex, Left"', "several points called"),
        ("bäse", "", "without a label"),
        ("-1.5", "nan", "not a number"),
        (",2,0", ",0,0", "no placed points"),
    ],
)
def test_unclear_landmarks_are_refused(tmp_path, old, new, message):
    (tmp_path / "a.fcsv").write_text(FCSV.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_landmarks(tmp_path / "a.fcsv")


def test_a_closed_curve_is_the_spline_that_vtk_draws(tmp_path):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonComputationalGeometry import vtkParametricSpline
    from vtkmodules.vtkCommonCore import vtkPoints

    clicks = np.array([[0, 0, 4], [30, 2, 4], [33, 9, 4], [12, 25, 4], [-4, 11, 4.0]])
    path = clinic.save_markups(tmp_path / "a.mrk.json", clinic.markup(clicks, "ClosedCurve"))
    (contour,) = read_contours(path, [Organ("bladder")])["bladder"]
    spline, points, drawn = vtkParametricSpline(), vtkPoints(), np.zeros((50, 3))
    points.SetData(numpy_to_vtk(clicks))
    spline.SetPoints(points)
    spline.ClosedOn()
    spline.ParameterizeByLengthOff()
    for k, point in enumerate(drawn):
        spline.Evaluate([k / 50, 0, 0], point, [0.0] * 9)
    assert contour.closed and np.allclose(contour.points, drawn)


def test_curves_go_to_the_organs_they_are_named_after(tmp_path):
    clinic.save_markups(tmp_path / "Bladder top.mrk.json", curve(1))
    clinic.save_markups(tmp_path / "bladder_2.mrk.json", curve(2))
    labelled = curve(4, labels=[f"prostate-{n}" for n in range(8)])
    clinic.save_markups(
        tmp_path / "day.mrk.json", curve(3, name="Prostate"), labelled, curve(5, name="rectum")
    )
    found = read_contours(tmp_path, [Organ("bladder", 1), Organ("prostate", 2)])
    heights = {name: [round(contour.points[0, 2]) for contour in found[name]] for name in found}
    assert heights == {"bladder": [1, 2], "prostate": [3, 4]}


def test_curves_of_another_organ_never_go_to_the_only_one(tmp_path):
    path = clinic.save_markups(tmp_path / "a.mrk.json", curve(1, name="GTV"), curve(2, name="CTV"))
    assert len(read_contours(path, [Organ("gtv")])["gtv"]) == 1
    with pytest.raises(MissingOrgans, match="the curves rectum"):
        read_contours(clinic.save_markups(tmp_path / "rectum.mrk.json", curve(1)), [Organ("bladder")])


def test_an_open_curve_is_part_of_a_contour(tmp_path):
    path = clinic.save_markups(tmp_path / "a.mrk.json", clinic.markup(POINTS, "Curve"))
    (contour,) = read_contours(path, [Organ("bladder")])["bladder"]
    assert not contour.closed and np.allclose(contour.points[[0, -1]], POINTS)


def test_a_closed_curve_drawn_over_two_slices_is_refused(tmp_path):
    tree = curve(0)
    tree["controlPoints"][3]["position"][2] = 3
    with pytest.raises(InputError, match="on one slice"):
        read_contours(clinic.save_markups(tmp_path / "a.mrk.json", tree), [Organ("bladder")])


def test_no_point_is_dropped_for_a_misspelt_status(tmp_path):
    tree = clinic.markup(POINTS)
    tree["controlPoints"][0]["positionStatus"] = "Defined"
    assert len(read_points(clinic.save_markups(tmp_path / "a.mrk.json", tree))) == 2
    tree["controlPoints"][0]["positionStatus"] = "placed"
    with pytest.raises(InputError, match="positionStatus is 'placed'"):
        read_points(clinic.save_markups(tmp_path / "a.mrk.json", tree))
