import json

import numpy as np
import pytest
from support import clinic
from support.stored import to_tree

from mreps.base.errors import InputError
from mreps.io.stored.mrep_file import mrep_from_text, mrep_to_text, read_mrep, write_mrep


@pytest.mark.parametrize("figure", ["slab", "tube"])
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_an_mrep_reads_back_exactly_however_it_was_saved(tmp_path, figure, mark, line_end):
    model, path = clinic.ellipsoid_fit(figure).model, tmp_path / "a.mrep.json"
    write_mrep(path, model, "Blåsa")
    text = path.read_text(encoding="utf-8").replace('"hub"', '"remark": "mine", "hub"')
    path.write_bytes((mark + text.replace("\n", line_end)).encode())
    assert to_tree(read_mrep(path)) == to_tree(model)


def test_the_documented_fields_give_the_spoke_tips():
    model = clinic.ellipsoid_fit("slab").model
    tips = []
    for atom in json.loads(mrep_to_text(model))["atoms"]:
        hub, spokes, (radius, *crest) = np.array(atom["hub"]), np.array(atom["directions"]), atom["lengths"]
        bisector = spokes.sum(axis=0) / np.linalg.norm(spokes.sum(axis=0))
        tips += [*(hub + radius * spokes), *(hub + length * bisector for length in crest)]
    assert np.allclose(np.sort(tips, axis=0), np.sort(model.tips, axis=0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree: tree.update(version=3), "newer mreps"),
        (lambda tree: tree.update(format="other"), "not an mreps m-rep"),
        (lambda tree: tree.update(coordinate_system="RAS"), "not in LPS"),
        (lambda tree: tree["atoms"].pop(), "atoms, not"),
        (lambda tree: tree["atoms"][0].pop("hub"), "lacks 'hub'"),
        (lambda tree: tree["atoms"][0].update(lengths=[-1, 1]), "a.mrep.json: .*positive"),
        (lambda tree: tree["figure"].update(rows=10**9), "is no m-rep"),
    ],
)
def test_a_faulty_mrep_is_refused(change, message):
    tree = json.loads(mrep_to_text(clinic.ellipsoid_fit("slab").model))
    change(tree)
    with pytest.raises(InputError, match=message):
        mrep_from_text(json.dumps(tree), "a.mrep.json")
