import pytest

from mreps.base.errors import InputError
from mreps.io.covariates import read_covariates

CASES = ["007", "Müller", "s.3"]
HEADER = "id,group,age\n"


def read(tmp_path, text, encoding="utf-8", notes=None):
    (tmp_path / "c.csv").write_bytes(text.encode(encoding))
    sheet = read_covariates(
        tmp_path / "c.csv", ["group", "age"], CASES, ([] if notes is None else notes).append
    )
    return list(sheet.values(CASES).values())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + "007,ill,61.5\nMüller,well,70\ns.3,ill,1250\n", "utf-8-sig"),
        (
            "Study of age, 2024;;;\r\n;;;\r\nGroup;Age;Nr;Who\r\n"
            "ill;1.250;1;s.3\r\nwell;70;2;müller\r\nILL;61,5;3;7",
            "cp1252",
        ),
        ("sep=\t\nid\tgroup\tage\n007.nii.gz\till\t61,5\nMüller\twell\t70\ns.3\till\t1 250\n", "utf-16"),
        (HEADER + '007, ill ,61.5\rMüller,well,7e1\rs.3,ill,"1,250"\r', "utf-8"),
    ],
)
def test_a_sheet_is_read_as_people_save_it(tmp_path, text, encoding):
    groups, ages = read(tmp_path, text, encoding)
    assert [group.lower() for group in groups] == ["ill", "well", "ill"] and len(set(groups)) == 2
    assert ages == [61.5, 70, 1250]


def test_rows_of_other_cases_are_named_and_left_out(tmp_path):
    notes = []
    assert read(tmp_path, HEADER + "x,,\n007,a,1\nMüller,a,2\ns.3,b,3", notes=notes)[1] == [1, 2, 3]
    assert "rows for x," in notes[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("Title\nid;group;years\n007;a;1", "no column age. Its columns are: id, group, years"),
        ("id,age,group,Age\n007,1,a,1", "two columns called age"),
        (HEADER + "x,a,1", "No column .* names the cases"),
        (HEADER + "007,a,1\nMuller,a,2\ns.3,b,3", "no row for Müller. Its rows for Muller match no case"),
        (HEADER + "007,a,1\n7,a,1\nMüller,a,2\ns.3,b,3", "several rows for 007"),
        (HEADER + "007,a,1\nMüller,a\ns.3,b,3", "no age for Müller"),
        (HEADER + "007,NA,1\nMüller,a,2\ns.3,b,3", "no group for 007"),
        (HEADER + "007,a,1\nMüller,a,2\ns.3,b,3 years", "'3 years' for s.3"),
        (HEADER + "007,a,1,5\nMüller,a,2\ns.3,b,3", "line 2, has more cells"),
    ],
)
def test_a_fault_in_the_sheet_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)
