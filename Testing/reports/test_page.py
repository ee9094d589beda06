import re
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
from matplotlib.image import imread
from support import clinic

import mreps
from mreps.reports.plots import overlay
from mreps.reports.svg import Curve, chart, side_by_side
from mreps.workflows.views import Views


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_names_failures_and_keeps_names_as_text(tmp_path):
    (tmp_path / "torn.nii").write_bytes(b"torn")
    labels = {'<script>"$x_$': clinic.ellipsoid(), "<i>": tmp_path / "torn.nii"}
    mreps.compare(labels, dict.fromkeys(labels, clinic.ellipsoid()), {"<u>前列腺": 1}, out=tmp_path, jobs=1)
    page = Page(tmp_path / "comparison.html")
    assert not page.tags & {"script", "i", "u", "link"}
    assert [link.partition(",")[0] for link in page.links] == ["data:image/svg+xml;base64"] * 2
    for text in ('<script>"$x_$: Dice 1.000', "<u>前列腺", "These cases failed", "<i>: "):
        assert text in page.text


def parts(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def points_of(path):
    return np.array(re.findall(r"[\d.]+", path.get("d")), float).reshape(-1, 2)


def test_a_charts_points_lie_at_their_ticks_and_infinite_ones_are_left_out():
    svg = side_by_side([chart("a < b", [Curve([1, 2, 3], [0.2, np.inf, 0.9], "blue")], "x")])
    ticks = {text.text: (float(text.get("x")), float(text.get("y")) - 4) for text in parts(svg, "text")}
    (line,) = (points_of(path) for path in parts(svg, "path") if path.get("stroke-width"))
    assert np.allclose(line[0], [ticks["1"][0], ticks["0.2"][1]]) and "a < b" in ticks
    assert np.allclose(line[1], [ticks["3"][0], 1.5 * ticks["0.8"][1] - 0.5 * ticks["0.6"][1]], atol=0.2)


def test_an_overlay_outlines_a_mask_where_its_picture_shows_it():
    mask = np.zeros((3, 26, 26), np.uint8)
    mask[:, 4:8, 10:20] = 255
    svg = overlay(Views(mask // 2, {"truth": mask, "result": 0 * mask}, 50))
    picture = imread(BytesIO(b64decode(parts(svg, "image")[0].get("href").partition(",")[2])))
    truth, result = (points_of(path) / 9 for path in parts(svg, "path")[:2])
    assert np.allclose(255 * picture, mask[0] // 2) and not len(result)
    assert np.allclose([truth.min(axis=0), truth.max(axis=0)], [[10, 4], [20, 8]])
