"""The page of a folder of results, in a real browser."""

import json
import re
from dataclasses import replace
from html import unescape

import pytest
from support import clinic
from support.results import GRID, ball, mask, organ_of, slab

import mreps
from mreps.imaging.volume import Scan
from mreps.io.stored.overview import Listed
from mreps.io.stored.result_folders import read_report
from mreps.reports.results_page import results_page
from mreps.segmentation.result import Result
from mreps.uncertainty.verdict import Verdict
from mreps.workflows.segmentation import Segmentation, saved

MARKUP = '<img src=x onerror="document.title=1"></template>'
CASES = {"fine": 0.95, MARKUP: 0.7, "poor": 0.4}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    scan = Scan((mask(100 * ball((0, 0, 0), (22, 14, 9))),))
    organ = organ_of(slab(), error_mm=3)
    for number, (name, dice) in enumerate(CASES.items()):
        result = Result({"<b>gland": replace(organ, verdict=Verdict(dice), notes=(MARKUP,))})
        saved(Segmentation(name, result, GRID, "", {}), out / str(number), (), None, {}, scan=scan)
    mreps.review(out)
    return out


def browse(page, script, tmp_path, *options):
    """Run a script at the end of a copy of the page; return what the browser prints."""
    probe = f"""<script>addEventListener("load", async () => {{
        const all = query => [...document.querySelectorAll(query)];
        const open = one => new Promise(done => {{ one.ontoggle = done; one.firstChild.click() }});
        {script} }})</script>"""
    (tmp_path / "page.html").write_text(page + probe, encoding="utf-8")
    quiet = "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--virtual-time-budget=9000"
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    return clinic.run("chromium-headless-shell", *quiet, profile, *options, (tmp_path / "page.html").as_uri())


def answer(page, script, tmp_path):
    told = "document.body.textContent = `ANSWER${JSON.stringify(found)}ANSWER`"
    return json.loads(
        unescape(re.search("ANSWER(.*)ANSWER", browse(page, script + told, tmp_path, "--dump-dom"))[1])
    )


def test_of_500_cases_only_the_opened_one_is_drawn_and_names_stay_text(folder, tmp_path):
    cases = [Listed(name, folder / str(n), read_report(folder / str(n)), "") for n, name in enumerate(CASES)]
    page = results_page([*cases[1:], *[cases[0]] * 498])
    script = """
        const found = {cases: all(".case").length, before: all("svg").length};
        await open(all(".case")[0]);
        const picture = new Image();
        picture.src = all("image")[0].getAttribute("href");
        await picture.decode();
        const box = all(".planes path")[0].getBBox();
        Object.assign(found, {planes: all(".planes svg").length, patches: all(".patches svg .flag").length,
            pixels: picture.width, box: [box.x, box.width, box.height], name: all("summary b")[0].textContent,
            injected: all("img, h3 b").length});
        await open(all(".case")[300]);
        const top = all(".case[open] svg")[0].getBoundingClientRect().top;
        found.shown = 0 < top && top < innerHeight && !all(".case")[0].open;
        all("input")[0].value = "POOR";
        all("input")[0].dispatchEvent(new Event("input"));
        found.left = all(".case:not([hidden]) b").map(one => one.textContent);"""
    found = answer(page, script, tmp_path)
    patches = len(cases[1].report["organs"]["<b>gland"]["patches"])
    width = 400 / 1.35  # the ellipsoid is 44 by 28 mm
    assert found.pop("box") == pytest.approx([200 - width / 2, width, width * 28 / 44], abs=10)
    assert found.pop("pixels") > 50 and patches > 0
    assert found == {
        "cases": 500,
        "before": 0,
        "planes": 3,
        "patches": patches,
        "name": MARKUP,
        "injected": 0,
        "shown": True,
        "left": ["poor"],
    }
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_the_worst_case_is_first_and_prints_alone_as_a_sheet_to_sign(folder, tmp_path):
    page, pdf = (folder / "results.html").read_text(encoding="utf-8"), tmp_path / "sheet.pdf"
    browse(page, 'await open(all(".case")[0])', tmp_path, f"--print-to-pdf={pdf}", "--no-pdf-header-footer")
    printed = clinic.run("pdftotext", pdf, "-")
    assert printed.count("\f") == 1 and not re.search(r"\bfine\b|worst first|Print this", printed)
    assert all(
        words in printed for words in ("poor", "failed", "Expected Dice 0.40", "Signature", "Rejected")
    )
