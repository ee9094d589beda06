import numpy as np
import pytest
import SimpleITK as sitk
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.imaging.masks import cut_faces, occupied_box
from mreps.imaging.volume import Volume
from mreps.io.images.files import to_sitk
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.contents import is_unreviewed, labels_in
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import label_values, write_label_map, write_segments

GRID = clinic.grid_round()
BLADDER = clinic.ellipsoid(GRID)
PROSTATE = clinic.ellipsoid(GRID, clinic.CENTRE - [0, 0, 20], [8, 8, 8])
LABELS = BLADDER.with_array((BLADDER.array + 2 * PROSTATE.array).astype(np.uint8))


def same(masks, **wanted):
    return masks.keys() == wanted.keys() and all(
        np.array_equal(masks[k].array, wanted[k].array) for k in masks
    )


def named(tmp_path, *names):
    segments = [(name, 0, value) for value, name in enumerate(names, 1)]
    return clinic.save_layers(tmp_path / "a.seg.nrrd", GRID, [LABELS.array], segments)


def test_values_are_read_from_files_and_from_memory(tmp_path):
    for source in (clinic.save(tmp_path / "a.nii.gz", LABELS), LABELS, to_sitk(LABELS)):
        assert same(read_masks(source, [Organ("a", 1), Organ("b", 2)]), a=BLADDER, b=PROSTATE)
        assert labels_in(source) == (1, 2)


def test_a_missing_organ_is_noted_and_none_at_all_is_an_error():
    notes = []
    assert same(read_masks(LABELS, [Organ("a", 1), Organ("c", 7)], note=notes.append), a=BLADDER)
    assert "no c (7)" in notes[0]
    with pytest.raises(MissingOrgans, match="no bladder. It holds the label values 1, 2.*NAME=VALUE"):
        read_masks(LABELS, [Organ("bladder")])


@pytest.mark.parametrize(("stored", "value"), [(1, None), (4, None), (255, 1), (1, "Vescica")])
def test_a_binary_mask_is_the_one_organ_asked_for(stored, value):
    source = BLADDER.with_array(BLADDER.array * np.uint8(stored))
    assert same(read_masks(source, [Organ("bladder", value)]), bladder=BLADDER)


def test_a_label_map_with_only_another_value_is_not_taken():
    with pytest.raises(MissingOrgans):
        read_masks(BLADDER.with_array(BLADDER.array * np.uint8(2)), [Organ("bladder", 1)])


@pytest.mark.parametrize("value", [None, 1])
def test_a_mask_named_after_another_organ_is_not_taken(tmp_path, value):
    with pytest.raises(MissingOrgans):
        read_masks(clinic.save(tmp_path / "rectum.nii.gz", BLADDER), [Organ("bladder", value)])


def test_a_name_counts_for_more_than_a_value(tmp_path):
    path = named(tmp_path, "Bladder", "PROSTATE")
    assert same(read_masks(path, [Organ("prostate", 1), Organ("rectum", 2)]), prostate=PROSTATE)
    with pytest.raises(MissingOrgans, match="Bladder, PROSTATE"):
        read_masks(path, [Organ("rectum", 1)])


def test_unnamed_segments_are_found_by_value_or_given_name(tmp_path):
    path = named(tmp_path, "Segment_1", "Prostata")
    assert same(read_masks(path, [Organ("a", 1), Organ("b", "prostata")]), a=BLADDER, b=PROSTATE)


def test_an_empty_segment_is_missing(tmp_path):
    with pytest.raises(MissingOrgans, match="rectum is empty"):
        read_masks(named(tmp_path, "bladder", "prostate", "rectum"), [Organ("rectum")])


def test_one_mask_for_each_organ(tmp_path):
    files = {
        "Bladder": clinic.save(tmp_path / "urinary_bladder.nii.gz", BLADDER),
        "prostate": clinic.save(tmp_path / "Prostate.nrrd", PROSTATE),
    }
    for source in (tmp_path, files):
        masks = read_masks(source, [Organ("bladder", 1), Organ("prostate", 2), Organ("rectum", 3)])
        assert same(masks, bladder=BLADDER, prostate=PROSTATE)


def test_labels_cropped_to_their_extent_do_not_seem_cut_off():
    masks = read_masks(LABELS.cropped(occupied_box(LABELS.array)), [Organ("a", 1), Organ("b", 2)], like=GRID)
    assert not any(cut_faces(mask.array).any() for mask in masks.values())
    assert np.allclose(clinic.centroid(masks["a"]), clinic.centroid(BLADDER))


def test_written_segments_have_names_values_colours_and_terminology(tmp_path):
    names = ["prostate", "<b>=前\\列\n腺:=|"]
    write_segments(
        tmp_path / "a.seg.nrrd", dict(zip(names, [PROSTATE, BLADDER], strict=True)), {"prostate": 2}
    )
    image = sitk.ReadImage(tmp_path / "a.seg.nrrd")
    assert np.array_equal(sitk.GetArrayFromImage(image).T, LABELS.array)
    assert [image.GetMetaData(f"Segment{n}_Name") for n in (0, 1)] == names
    assert "~SCT^41216001^Prostate~" in image.GetMetaData("Segment0_Tags")
    assert np.allclose(np.array(image.GetMetaData("Segment0_Color").split(), float) * 255, [230, 158, 140])


def test_label_values_are_kept_where_they_can_be():
    wanted = {"a": "Vescica", "b": 1, "c": 1, "d": 300}
    assert label_values(list("abcd"), wanted) == {"a": 2, "b": 1, "c": 3, "d": 300}


def test_results_are_marked_as_unreviewed(tmp_path):
    write_segments(tmp_path / "a.seg.nrrd", {"a": BLADDER}, unreviewed=True)
    write_label_map(tmp_path / "a.nii.gz", {"a": BLADDER}, {"a": 1})
    write_segments(tmp_path / "b.seg.nrrd", {"a": BLADDER})
    files = [tmp_path / "a.seg.nrrd", tmp_path / "a.nii.gz", tmp_path / "b.seg.nrrd"]
    assert [*map(is_unreviewed, files), is_unreviewed(LABELS)] == [True, True, False, False]


def test_painted_slices_give_contours_in_their_planes():
    sparse = np.zeros(GRID.shape, np.uint8)
    sparse[:, :, [13, 16, 19]] = BLADDER.array[:, :, [13, 16, 19]]
    contours = read_contours(Volume(sparse, GRID.matrix), [Organ("bladder", 1)])["bladder"]
    assert np.allclose(sorted(GRID.index(contour.points)[:, 2].mean() for contour in contours), [13, 16, 19])


def test_a_folder_of_two_structure_sets_asks_which(tmp_path):
    for name in "ab":
        clinic.save_structure_set(tmp_path / name, {"bladder": [clinic.circle(0, 0, 0, 5)]})
    with pytest.raises(InputError, match="2 structure sets"):
        read_masks(tmp_path, [Organ("bladder")])


def test_a_lone_segment_is_the_organ_unless_it_has_another_name(tmp_path):
    assert same(read_masks(named(tmp_path, "Segment_1"), [Organ("bladder")]), bladder=BLADDER)
    assert same(read_masks({"bladder": named(tmp_path, "Segment_1")}, [Organ("bladder", 3)]), bladder=BLADDER)
    with pytest.raises(MissingOrgans, match="GTV"):
        read_masks(named(tmp_path, "GTV"), [Organ("bladder")])
