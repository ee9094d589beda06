import numpy as np
import pytest
import SimpleITK as sitk
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.imaging.marks import UNNAMED
from mreps.imaging.masks import cut_faces, occupied_box
from mreps.imaging.volume import Volume
from mreps.io.images.files import to_sitk
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.contents import is_unreviewed, labels_in
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import label_values, write_label_map, write_segments
from mreps.workflows.inputs.organs import among, named_organs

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
    contours = read_contours(Volume(sparse, GRID.index_to_world), [Organ("bladder", 1)])["bladder"]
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


def remembered(*texts):
    return among(named_organs(texts), ())


def lone_drawings(tmp_path):
    yield clinic.save(tmp_path / "day.nii.gz", PROSTATE)
    yield PROSTATE.with_array(PROSTATE.array * np.uint8(255))
    for name in ("Segment_1", "Segment 2", "drawn today"):
        yield clinic.save_layers(tmp_path / "a.seg.nrrd", GRID, [PROSTATE.array], [(name, 0, 1)])
    yield clinic.save_structure_set(tmp_path / "rs.dcm", {"ROI-1": [clinic.circle(*clinic.CENTRE, 9)]})
    yield clinic.save_surface(tmp_path / "model.stl", clinic.ellipsoid_surface())


def test_a_lone_unnamed_drawing_is_not_the_organ_whose_value_is_1(tmp_path):
    organs = remembered("bladder=1", "prostate=2")
    for source in lone_drawings(tmp_path):
        for read in (read_masks, read_contours):
            with pytest.raises(InputError, match="does not say which organ it shows: bladder, prostate"):
                read(source, organs)
        assert list(read_contours(source, organs, unnamed=True)) == [UNNAMED]
        assert list(read_masks(source, named_organs("prostate=1"))) == ["prostate"]
    curve = clinic.markup(clinic.circle(0, 0, 0, 5, 6), "ClosedCurve")
    assert list(
        read_contours(clinic.save_markups(tmp_path / "CC.mrk.json", curve), organs, unnamed=True)
    ) == [UNNAMED]


def test_a_name_or_a_stated_value_says_which_organ_a_lone_drawing_is(tmp_path):
    organs, notes = named_organs(["bladder=1", "prostate=2"]), []
    assert same(read_masks(clinic.save(tmp_path / "prostate.nii", PROSTATE), organs), prostate=PROSTATE)
    assert same(read_masks(BLADDER, organs, note=notes.append), bladder=BLADDER)
    assert "taken for the bladder" in notes[0]
    assert list(read_masks(PROSTATE.with_array(PROSTATE.array * 2), remembered("a=1", "b=2"))) == ["b"]
    with pytest.raises(InputError, match="does not say which"):
        read_masks(named(tmp_path, "Segment_1"), organs)
    assert list(read_masks(named(tmp_path, "Segment_1"), remembered("prostate=2"))) == ["prostate"]


def test_an_organ_may_unite_values_segments_or_files(tmp_path):
    both, notes = LABELS.with_array(LABELS.array > 0), []
    folder = clinic.save(tmp_path / "masks/head.nii", BLADDER).parent
    clinic.save(folder / "tail.nii", PROSTATE)
    segments = named(tmp_path, "head", "tail")
    for source, value in (LABELS, "1,2"), (LABELS, (2, 1)), (segments, "1, 2"), (segments, "head,2"):
        assert same(read_masks(source, named_organs({"head": value})), head=both)
    assert same(read_masks(folder, named_organs("whole=head,tail")), whole=both)
    assert same(read_masks(LABELS, named_organs("a=1,7"), note=notes.append), a=BLADDER)
    assert "Only 1 of the 2 parts" in notes[0]
    assert same(read_masks(named(tmp_path, "x", "a, b"), named_organs("c=a, b")), c=PROSTATE)
    result = named(tmp_path, "hippocampus", "amygdala")
    assert same(read_masks(result, remembered("hippocampus=1,2")), hippocampus=BLADDER)
    assert label_values(["all", "tail", "x"], {"all": "1,2,3", "tail": 1}) == {"all": 2, "tail": 1, "x": 4}


@pytest.mark.parametrize("largest", [3, 12, 117, 200])
def test_labels_that_a_writer_rescaled_to_fill_a_byte_are_rounded(largest):
    labels = LABELS.array.astype(float)
    labels[0, 0, 0] = largest
    scaled = LABELS.with_array(np.rint(labels * 255 / largest).astype(np.float32) * np.float32(largest / 255))
    assert same(read_masks(scaled, [Organ("a", 1), Organ("b", 2)]), a=BLADDER, b=PROSTATE)


def test_organs_that_overlap_do_so_in_every_label_file(tmp_path):
    target = clinic.ellipsoid(GRID, clinic.CENTRE - [0, 0, 12], [9, 9, 9])
    masks, organs = {"bladder": BLADDER, "ptv": target}, [Organ("bladder", 1), Organ("ptv", 2)]
    write_segments(tmp_path / "a.seg.nrrd", masks)
    assert (BLADDER.array & target.array).any() and same(read_masks(tmp_path / "a.seg.nrrd", organs), **masks)
    (note,) = write_label_map(tmp_path / "a.nii.gz", masks, {"bladder": 1, "ptv": 2})
    rest = BLADDER.with_array(BLADDER.array & ~target.array)
    assert same(read_masks(tmp_path / "a.nii.gz", organs), bladder=rest, ptv=target)
    assert "a.bladder.nii.gz" in note and same(
        read_masks(tmp_path / "a.bladder.nii.gz", organs[:1]), bladder=BLADDER
    )
    assert write_label_map(tmp_path / "b.nii.gz", {"a": BLADDER, "b": PROSTATE}, {"a": 1, "b": 2}) == []
