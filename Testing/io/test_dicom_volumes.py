"""Several volumes in one file or series are never mixed or thinned."""

import shutil

import numpy as np
import pydicom
import pytest
from support import clinic
from support.clinic import Organ, item

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.describe import describe
from mreps.io.images.scans import read_scan
from mreps.workflows.inputs.cases import find_cases, find_labelled_cases
from mreps.workflows.inputs.loading import with_series

NOISE = np.random.default_rng(0).integers(0, 20, (8, 6, 5)).astype(np.int16)
FIRST, SECOND = (Volume(NOISE + level, affine(np.diag([1, 1, 2]))) for level in (100, 900))
SERIES = {"SeriesInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", "Modality": "MR"}


def save_volumes(folder, *tags, volumes=(FIRST, SECOND), numbers=None):
    """Write volumes into one series. A tag's value may be a function of the slice."""
    every = []
    for n, (volume, own) in enumerate(zip(volumes, tags, strict=True)):
        files = clinic.save_series(folder / "draft", volume, **SERIES)
        every.append(
            [file.rename(folder / f"{(7 * k + 3 * n) % 10}-{k}-{9 - n}") for k, file in enumerate(files)]
        )
        for k, file in enumerate(every[-1]):
            values = {key: value(k) if callable(value) else value for key, value in own.items()}
            clinic.rewrite([file], values | {"InstanceNumber": numbers(n, k) if numbers else 1})
    return every


def shows(scan, *volumes):
    pairs = zip(scan.channels, volumes, strict=True)
    return all(
        np.array_equal(a.array, b.array) and np.allclose(a.index_to_world, b.index_to_world) for a, b in pairs
    )


@pytest.mark.parametrize(
    "tags",
    [
        ({"EchoNumbers": 1}, {"EchoNumbers": 2}),
        ({"EchoTime": 9}, {"EchoTime": 80}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "F"]}),
        ({"DiffusionBValue": 0.0}, {"DiffusionBValue": 800.0}),
    ],
)
def test_contrasts_are_channels_unless_one_is_chosen(tmp_path, tags):
    files, notes = save_volumes(tmp_path, *tags), []
    assert shows(read_scan(tmp_path, note=notes.append), FIRST, SECOND) and "2:1" in notes[0]
    assert shows(read_scan(tmp_path, series="2:2"), SECOND) and shows(read_scan(files[1][0]), SECOND)
    assert shows(read_scan(with_series(*find_cases(tmp_path, series="2:2,1")).image), SECOND, FIRST)
    with pytest.raises(InputError, match="no series '2:3'"):
        read_scan(tmp_path, series="2:3")


@pytest.mark.parametrize(
    ("tags", "numbers"),
    [
        (({"TemporalPositionIdentifier": 2}, {"TemporalPositionIdentifier": 10}), None),
        (({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}), None),
        (({"TriggerTime": lambda k: k}, {"TriggerTime": lambda k: 400 - k}), None),
        (({"AcquisitionTime": lambda k: f"09000{k}"}, {"AcquisitionTime": lambda k: f"09010{k}"}), None),
        (({}, {}), lambda n, k: 5 * n + k),
        (({}, {}), lambda n, k: n - 2 * k),
    ],
)
def test_moments_are_listed_and_must_be_chosen(tmp_path, tags, numbers):
    save_volumes(tmp_path, *tags, numbers=numbers)
    with pytest.raises(InputError, match="2 volumes of one series: 2:1 .*--series 2:all"):
        read_scan(tmp_path)
    assert "series 2:2 (MR, 5 slices, " in describe(tmp_path)
    assert shows(read_scan(tmp_path, series="2:2"), SECOND)
    assert shows(read_scan(tmp_path, series="2:all"), FIRST, SECOND)


@pytest.mark.parametrize("numbers", [None, lambda n, k: 2 * k + (n + k) % 2])
def test_volumes_that_nothing_tells_apart_are_refused(tmp_path, numbers):
    save_volumes(tmp_path, {}, {}, numbers=numbers)
    with pytest.raises(InputError, match="nothing in their headers tells"):
        read_scan(tmp_path, series="2:1")


def test_blank_slices_of_two_volumes_are_not_taken_for_copies(tmp_path):
    volumes = [one.with_array(one.array * (np.arange(5) > 0)) for one in (FIRST, SECOND)]
    save_volumes(tmp_path, {}, {}, volumes=volumes, numbers=lambda n, k: 5 * n + k)
    assert shows(read_scan(tmp_path, series="2:all"), *volumes)


def test_acquisitions_that_share_no_position_are_not_interleaved(tmp_path):
    later = SECOND.transformed(affine(shift=[0, 0, 0.6]))
    save_volumes(tmp_path, {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}, volumes=(FIRST, later))
    assert shows(read_scan(tmp_path, series="2:all"), FIRST, later)


@pytest.mark.parametrize("acquisition", [lambda k: k % 2, lambda k: k // 2])
def test_one_volume_taken_in_several_passes_is_whole(tmp_path, acquisition):
    save_volumes(
        tmp_path, {"AcquisitionNumber": acquisition, "EchoTime": lambda k: 99 + k % 2}, volumes=[FIRST]
    )
    assert shows(read_scan(tmp_path), FIRST)


def test_frames_of_one_file_are_sorted_by_their_echo(tmp_path):
    order = [(k, (k + n) % 2) for k in range(5) for n in range(2)]
    frames = [(FIRST, SECOND)[echo].array[:, :, k].T for k, echo in order]
    echoes = [{"MREchoSequence": [item(EffectiveEchoTime=2.3 * (echo + 1))]} for _, echo in order]
    path = clinic.save_enhanced(tmp_path / "a.dcm", frames, [2 * k for k, _ in order], echoes)
    assert shows(read_scan(path), FIRST, SECOND) and shows(read_scan(path, series="8:2"), SECOND)
    assert "echo time 4.6" in describe(path)


@pytest.mark.parametrize("compress", [False, True])
def test_slices_sent_twice_are_no_error(tmp_path, compress):
    (files,), notes = save_volumes(tmp_path, {"AcquisitionNumber": 1}, volumes=[FIRST]), []
    for n, file in enumerate(files[1:3]):
        copy = shutil.copy(file, tmp_path / f"again{n}")
        clinic.rewrite(
            [copy], {"SOPInstanceUID": f"1.9.{n}", "InstanceNumber": 50 + n, "AcquisitionNumber": 1 + n}
        )
        clinic.rewrite([copy] * compress, lambda dataset: dataset.compress(pydicom.uid.RLELossless))
    shutil.copytree(tmp_path, tmp_path / "backup", copy_function=shutil.copy)
    assert shows(read_scan(tmp_path, note=notes.append), FIRST) and not notes


def test_days_that_share_their_uids_are_not_taken_for_copies(tmp_path):
    clinic.save_series(tmp_path / "day1", FIRST)
    files = shutil.copytree(tmp_path / "day1", tmp_path / "day2", copy_function=shutil.copy).iterdir()
    clinic.rewrite(files, {"RescaleIntercept": -224})
    first, second = (read_scan(case.image) for case in find_cases(tmp_path))
    assert shows(first, FIRST) and shows(second, SECOND)


def test_a_structure_set_picks_the_phase_whose_slices_it_names(tmp_path):
    files = save_volumes(tmp_path, {"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2})
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": [clinic.circle(3, 3, 4, 2)]}, files[1][0])
    dataset, image = pydicom.dcmread(path), pydicom.dcmread(files[1][2])
    series = (
        dataset.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence
    )
    series[0].ContourImageSequence = [item(ReferencedSOPInstanceUID=image.SOPInstanceUID)]
    dataset.save_as(path)
    (case,) = find_labelled_cases(tmp_path, None, [Organ("a")])
    assert shows(read_scan(case.image), SECOND)


def test_a_last_slice_whose_header_is_cut_off_is_told_of(tmp_path):
    last, notes = clinic.save_series(tmp_path, FIRST)[-1], []
    last.write_bytes(last.read_bytes()[:400])
    assert read_scan(tmp_path, note=notes.append).grid.shape[2] == 4 and "1 damaged file" in notes[0]
