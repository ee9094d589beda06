from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import from_sitk

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.describe import describe
from mreps.io.images.files import to_sitk
from mreps.io.images.scans import read_grid, read_scan, write_displacement, write_volume
from mreps.workflows.inputs.cases import find_cases
from mreps.workflows.inputs.loading import load_case

TURN = Rotation.from_euler("xy", [30, 30], degrees=True).as_matrix()
MATRIX = affine(TURN * [0.5, -0.75, 2.0], [10, -20, 30])
VOLUME = Volume(np.arange(-60, 60, dtype=np.int16).reshape(4, 5, 6), MATRIX)
RAW = VOLUME.array.tobytes("F")


@pytest.mark.parametrize("ending", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"])
@pytest.mark.parametrize("compress", [False, True])
def test_an_oblique_mirrored_image_is_read_as_it_was_saved(tmp_path, ending, compress):
    path = clinic.save(tmp_path / f"a.{ending}", VOLUME, compress=compress)
    image = read_scan(path).image
    assert np.array_equal(image.array, VOLUME.array) and image.array.dtype == np.int16
    assert np.allclose(image.index_to_world, MATRIX, atol=1e-5) and np.array_equal(
        read_grid(path).index_to_world, image.index_to_world
    )


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd"])
def test_simpleitk_finds_a_written_voxel_in_its_place(tmp_path, ending):
    write_volume(tmp_path / f"a.{ending}", VOLUME)
    image = sitk.ReadImage(tmp_path / f"a.{ending}")
    assert (
        image[image.TransformPhysicalPointToIndex(VOLUME.grid.world(np.array([1, 2, 3])))]
        == VOLUME.array[1, 2, 3]
    )


def test_images_in_memory_are_taken():
    assert np.allclose(from_sitk(to_sitk(VOLUME)).index_to_world, MATRIX)
    assert np.array_equal(read_scan(to_sitk(VOLUME)).image.array, VOLUME.array)
    with pytest.raises(InputError, match="where it lies"):
        read_scan(VOLUME.array)


def test_nifti_scaling_is_applied_as_itk_applies_it(tmp_path):
    path = clinic.save(tmp_path / "a.nii", VOLUME)
    data = bytearray(path.read_bytes())
    data[112:120] = np.array([0.5, -1024], "<f4").tobytes()
    path.write_bytes(data)
    assert np.array_equal(read_scan(path).image.array, sitk.GetArrayFromImage(sitk.ReadImage(path)).T)
    assert read_scan(path).image.array.max() == 59 / 2 - 1024


def test_an_sform_alone_is_read_as_itk_reads_it(tmp_path):
    path = clinic.save_nifti_with_sform(tmp_path / "a.nii", VOLUME.array, MATRIX)
    assert np.allclose(
        read_scan(path).grid.index_to_world, from_sitk(sitk.ReadImage(path)).index_to_world, atol=1e-5
    )


@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha"])
def test_a_fourth_axis_gives_channels(tmp_path, join, ending):
    sitk.WriteImage(join([to_sitk(VOLUME), to_sitk(VOLUME) + 1]), tmp_path / f"a.{ending}")
    first, second = read_scan(tmp_path / f"a.{ending}").channels
    assert np.array_equal(first.array, VOLUME.array) and np.array_equal(second.array, VOLUME.array + 1)
    assert np.allclose(second.index_to_world, MATRIX, atol=1e-5)


def test_a_files_volumes_are_listed_and_chosen(tmp_path):
    phases = [to_sitk(VOLUME.with_array(np.full(VOLUME.grid.shape, value, np.int16))) for value in (4, 5, 6)]
    for name in "case_1", "case_2":
        sitk.WriteImage(sitk.JoinSeries(phases), str(file := tmp_path / f"{name}.nii"))
    assert "--series :3 has values from 6 to 6" in describe(file)
    notes = []
    assert len(read_scan(file, note=notes.append).channels) == 3 and "--series :1" in notes[0]
    assert [one.array.max() for one in read_scan(file, series=":3,1").channels] == [6, 4]
    labels = {"organ": VOLUME.with_array(np.ones(VOLUME.grid.shape, bool))}
    cases = [replace(case, labels=labels) for case in find_cases(tmp_path, series=":2")]
    scans = [load_case(case, [clinic.Organ("organ")]).scan for case in cases]
    assert [[one.array.max() for one in scan.channels] for scan in scans] == [[5], [5]]
    with pytest.raises(InputError, match="no volume 4"):
        read_scan(file, series="4")


def test_channels_must_overlap():
    assert len(read_scan([VOLUME, VOLUME]).channels) == 2
    with pytest.raises(InputError, match="Channel 2 .* do not overlap"):
        read_scan([VOLUME, VOLUME.transformed(affine(shift=[500, 0, 0]))])


def test_voxels_without_a_number_get_the_lowest_value():
    array, notes = VOLUME.array.astype(float), []
    array[1, 1, 1:3] = np.nan, np.inf
    assert read_scan(VOLUME.with_array(array), note=notes.append).image.array[1, 1, 1:3].tolist() == [
        -60,
        -60,
    ]
    assert notes[0].startswith("2 voxels")


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha"])
def test_a_flat_image_is_refused(tmp_path, ending):
    sitk.WriteImage(sitk.Image(5, 5, sitk.sitkInt16), tmp_path / f"a.{ending}")
    with pytest.raises(InputError, match="Give a 3D image"):
        read_scan(tmp_path / f"a.{ending}")


def test_a_missing_or_foreign_file_is_named(tmp_path):
    with pytest.raises(InputError, match="a.nii does not exist"):
        read_scan(tmp_path / "a.nii")
    (tmp_path / "a.txt").write_text("hello")
    with pytest.raises(InputError, match="a.txt is not an image"):
        read_scan(tmp_path / "a.txt")


def test_simpleitk_moves_points_by_a_written_displacement(tmp_path):
    points = clinic.centres(VOLUME.grid)
    write_displacement(tmp_path / "a.nrrd", 0.1 * points + [1, 2, 3], VOLUME.grid)
    warp = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "a.nrrd"))
    assert np.allclose(warp.TransformPoint(points[1, 2, 3]), 1.1 * points[1, 2, 3] + [1, 2, 3], atol=1e-4)


@pytest.mark.parametrize(
    ("lines", "files"),
    [
        (
            "ElementSize = 2 3 4|Position = 1 2 3|Orientation = 0 1 0 -1 0 0 0 0 1|ElementDataFile = a b.raw",
            {"a b.raw": RAW},
        ),
        (
            "ElementByteOrderMSB = True|ElementDataFile = a.raw",
            {"a.raw": VOLUME.array.astype(">i2").tobytes("F")},
        ),
        ("HeaderSize = 3|ElementDataFile = a.raw", {"a.raw": b"abc" + RAW}),
        ("HeaderSize = -1|ElementDataFile = a.raw", {"a.raw": b"abcde" + RAW}),
        (
            "BinaryData = False|ElementDataFile = a.txt",
            {"a.txt": " ".join(map(str, VOLUME.array.ravel("F"))).encode() + b" "},
        ),
        (
            "ElementDataFile = s%02d.raw 3 8 1",
            {f"s{k + 3:02}.raw": RAW[40 * k : 40 * k + 40] for k in range(6)},
        ),
        (
            "ElementDataFile = LIST|a|b|c|d|e|f",
            {name: RAW[40 * k : 40 * k + 40] for k, name in enumerate("abcdef")},
        ),
    ],
)
def test_metaimage_headers_as_people_write_them_are_read_as_itk_reads_them(tmp_path, lines, files):
    text = f"ObjectType = Image|NDims = 3|DimSize = 4 5 6|ElementType = MET_SHORT|{lines}|"
    (tmp_path / "a.mhd").write_bytes(text.replace("|", "\r\n").encode())
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    ours, theirs = read_scan(tmp_path / "a.mhd").image, from_sitk(sitk.ReadImage(tmp_path / "a.mhd"))
    assert np.array_equal(ours.array, VOLUME.array) and np.array_equal(
        ours.index_to_world, theirs.index_to_world
    )
