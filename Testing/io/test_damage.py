"""Cut-off, garbled and oversized files give an InputError: no other exception, crash or long wait."""

import gzip
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clinic
from support.clinic import Organ
from support.stored import to_tree

from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume
from mreps.io import limits
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.seg_export import write_seg
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.markups import read_landmarks
from mreps.io.meshes import read_surface
from mreps.io.stored.archive import read_archive, write_archive
from mreps.io.stored.mrep_file import read_mrep, write_mrep
from mreps.io.stored.prior_file import PRIOR
from mreps.io.tables import read_manifest

MASK = clinic.ellipsoid(clinic.grid_round(spacing=(6, 6, 12), reach=24))
CT = MASK.with_array(np.random.default_rng(0).integers(-999, 999, MASK.array.shape).astype(np.int16))
CIRCLES = [clinic.circle(40, -25, z, 10, count=6) for z in (4, 16)]
TETRAHEDRON = Surface(np.eye(4, 3) * 10.25, [[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]])
ORGANS = [Organ("a")]


def written(write, *values):
    return lambda path: (write(path, *values), path)[1]


def text(content):
    return written(lambda path: path.write_text(content))


def image(compress):
    return lambda path: clinic.save(path, CT, compress=compress), read_scan


def surface(binary):
    return lambda path: clinic.save_surface(path, TETRAHEDRON, binary=binary), read_surface


def masks(path):
    return read_masks(path, ORGANS, like=MASK.grid)


def seg(path):
    series = find_series(clinic.save_series(path.parent / "ct", CT))
    write_seg(path, series, {"a": clinic.ellipsoid_surface()})
    return path


SUMMED = {  # with a checksum, so that garbling cannot go unseen
    "a.nii.gz": image(True),
    "a.mprior": (written(write_archive, CT, PRIOR), lambda path: read_archive(path, Volume, PRIOR)),
}
WHOLE = SUMMED | {  # that say where they end, so that a cut cannot go unseen
    "a.nii": image(False),
    "a.nrrd": image(True),
    "raw.mha": image(False),
    "seg.dcm": (seg, masks),
    "a.mha": image(True),
    "a.seg.nrrd": (lambda path: clinic.save_layers(path, MASK.grid, [MASK.array] * 2, [("a", 1, 1)]), masks),
    "rs.dcm": (lambda path: clinic.save_structure_set(path, {"b": CIRCLES, "a": CIRCLES}), masks),
    "a.vtp": surface(True),
    "a.stl": surface(True),
    "a.ply": surface(True),
    "text.stl": surface(False),
    "text.ply": surface(False),
    "a.mrep.json": (written(lambda path: write_mrep(path, clinic.ellipsoid_fit().model)), read_mrep),
    "a.mrk.json": (
        lambda path: clinic.save_markups(path, clinic.markup(CIRCLES[0], "ClosedCurve")),
        lambda path: read_contours(path, ORGANS),
    ),
}
ALL = WHOLE | {
    "slice": (lambda path: clinic.save_series(path, CT)[1], lambda path: read_scan(path.parent)),
    "a.fcsv": (text("# CoordinateSystem = LPS\n1,1.5,2,3,0,0,0,1,1,1,0,apex,,\n"), read_landmarks),
    "a.csv": (text('case,image,mask:a\n"x",a.nii,b.nii\n'), lambda path: len(read_manifest(path))),
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    made = {}
    for name, (write, read) in ALL.items():
        path = write(tmp_path_factory.mktemp("damage") / name)
        made[name] = path, path.read_bytes(), to_tree(read(path))
    return made


def reading(name, path, data):
    path.write_bytes(data)
    try:
        return to_tree(ALL[name][1](path))
    except InputError as error:
        assert "\n" not in str(error) and clinic.PATIENT_ID not in str(error)
        return None


@pytest.mark.parametrize("name", ALL)
@given(seed=st.integers(0, 2**32))
def test_a_cut_off_file_is_refused_or_reads_the_same(samples, name, seed):
    path, data, wanted = samples[name]
    found = reading(name, path, data[: np.random.default_rng(seed).integers(len(data))])
    assert name not in WHOLE or found in (None, wanted)


@pytest.mark.parametrize("name", ALL)
@given(seed=st.integers(0, 2**32))
def test_a_garbled_file_is_read_or_refused(samples, name, seed):
    path, data, wanted = samples[name]
    garbled, rng = np.frombuffer(data, np.uint8).copy(), np.random.default_rng(seed)
    garbled[rng.integers(len(data), size=2)] = rng.choice([0, 255, *b"-9.e\\ \n", rng.integers(256)], 2)
    found = reading(name, path, garbled.tobytes())
    assert name not in SUMMED or found in (None, wanted)


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "nhdr", "mha", "mhd"])
def test_no_flipped_bit_of_compressed_voxels_goes_unseen(tmp_path, ending):
    path = clinic.save(tmp_path / f"a.{ending}", CT.with_array(CT.array // 20), compress=True)
    voxels = max(tmp_path.iterdir(), key=lambda file: (file != path, file.name))
    data, wanted = voxels.read_bytes(), to_tree(read_scan(path))
    for place in range(-200, -8, 3):
        voxels.write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
        with suppress(InputError):
            assert to_tree(read_scan(path)) == wanted


def test_a_metaimage_cut_off_anywhere_in_its_header_is_refused(tmp_path):
    path = clinic.save(tmp_path / "a.mha", CT)
    data = path.read_bytes()
    for end in range(data.index(b"LOCAL") + 1):
        path.write_bytes(data[:end])
        with pytest.raises(InputError, match="header ends early"):
            read_scan(path)


def test_a_damaged_dicom_file_is_not_quoted(tmp_path):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": CIRCLES})
    path.write_bytes(path.read_bytes().replace(b"CS\x08\x00RTSTRUCT", b"CS\x30\x00RTSTRUCT"))
    with pytest.raises(InputError) as refusal:
        masks(path)
    assert clinic.PATIENT_ID not in str(refusal.value)


def test_too_many_contour_points_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CONTOUR_POINTS", 5)
    with pytest.raises(InputError, match="contour points, and the limit is 5"):
        masks(clinic.save_structure_set(tmp_path / "rs.dcm", {"a": CIRCLES}))


UNDER_A_CAP = """
import resource, sys
import pydicom, SimpleITK
from mreps.base.errors import InputError
from mreps.io.describe import describe
from mreps.io.stored import prior_file
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for path in sys.argv[1:]:
    try:
        print(describe(path).splitlines()[-1])
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_files_past_the_limits_are_refused_within_256_megabytes_and_large_ones_are_not_called_damaged(
    tmp_path,
):
    nifti = bytearray(clinic.save(tmp_path / "small.nii", CT).read_bytes())
    nifti[42:48] = np.full(3, 2000, "<i2").tobytes()
    (tmp_path / "big.nii.gz").write_bytes(gzip.compress(nifti))
    nrrd = clinic.save(tmp_path / "small.nrrd", CT).read_bytes()
    (tmp_path / "big.nrrd").write_bytes(nrrd.replace(b"sizes: 8 8 4", b"sizes: 2000 2000 2000"))
    clinic.save_series(tmp_path / "big.ct", CT, Rows=60000, Columns=60000)
    rois = clinic.save_structure_set(tmp_path / "small.dcm", {"a": CIRCLES}).read_bytes()
    (tmp_path / "big.dcm").write_bytes(rois + b"\x06\x30\x50\x00DS\0\0" * limits.CONTOURS)
    with zipfile.ZipFile(tmp_path / "big.mprior", "w") as archive:
        archive.writestr("arrays/0.npy", b"")
        archive.filelist[0].file_size = limits.UNPACKED_BYTES + 1
    for name, size in (("big.mrk.json", limits.TEXT_BYTES), ("big.stl", limits.SURFACE_BYTES)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size + 1)
    paths = sorted(tmp_path.glob("big.*"))
    zeros = zlib.compressobj(1, wbits=31)
    voxels = b"".join([*(zeros.compress(bytes(2**24)) for _ in range(32)), zeros.flush()])
    header = nrrd[: nrrd.index(b"\n\n") + 2].replace(b"8 8 4", b"1024 1024 256").replace(b"raw", b"gzip")
    (tmp_path / "sound.nrrd").write_bytes(header + voxels)
    nifti[42:48] = np.array([1024, 1024, 256], "<i2").tobytes()
    (tmp_path / "sound.nii.gz").write_bytes(gzip.compress(nifti[:352]) + voxels)
    sound = list(tmp_path.glob("sound.*"))
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *paths, *sound], capture_output=True, text=True)
    assert done.stdout.count("free memory") == 2 and "damaged" not in done.stdout, done.stdout + done.stderr
    assert done.stdout.count("and the limit is") == len(paths) == 7, done.stdout + done.stderr
