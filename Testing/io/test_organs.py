import pytest
from pydicom.sr.codedict import codes

from mreps.base.errors import InputError
from mreps.io.organs import match_name
from mreps.io.standards import STANDARDS, style_of


@pytest.mark.parametrize(
    ("name", "candidates", "place"),
    [
        ("bladder", ["Rectum", "BLADDER"], 1),
        ("Bladder", ["bladder", "Bladder"], 1),
        ("tumor_bed", ["Tumor Bed Block", "Tumor Bed"], 1),
        ("parotid_left", ["Parotid_R", "Parotid_L"], 1),
        ("parotid_left", ["Left parotid gland"], 0),
        ("parotid", ["Parotid_L"], None),
        ("bladder", ["Bladder_wall", "gall bladder"], None),
        ("Blåsa", ["Bla\u030asa"], 0),
        ("+", ["-"], None),
    ],
)
def test_names_match_but_for_case_punctuation_and_synonyms(name, candidates, place):
    assert match_name(name, candidates) == place


def test_two_equal_matches_are_named():
    with pytest.raises(InputError, match="'BLADDER', 'Bladder'"):
        match_name("bladder", ["BLADDER", "Bladder"])


def test_a_standard_organ_has_its_title_side_and_code():
    style = style_of("caudate_right")
    assert style.title == "Right caudate nucleus"
    assert style.terminology.split("~")[2:4] == ["SCT^11000004^Caudate nucleus", "SCT^24028007^Right"]
    assert len(style.terminology.split("~")) == 7


def test_another_organ_keeps_its_name():
    assert style_of("<b>").title == "<b>"
    assert style_of("GTV").colour == style_of("gtv").colour != style_of("CTV").colour


@pytest.mark.parametrize("standard", STANDARDS, ids=lambda standard: standard.title)
def test_codes_are_those_of_the_dicom_standard(standard):
    assert getattr(codes.SCT, standard.title.title().replace(" ", "")).value == standard.code
