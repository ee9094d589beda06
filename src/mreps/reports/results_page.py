"""One self-contained page on which to review a folder of results, and to sign off a case.

A case's pictures wait in a template until it is opened, which keeps a page of hundreds of cases quick.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import counted
from mreps.io.standards import colours_of
from mreps.io.stored.overview import GRADES, Listed, worst_of
from mreps.io.stored.pictures import SIDE, read_pictures
from mreps.reports.html import document
from mreps.reports.svg import element, text
from mreps.workflows.views import SIDES

_STYLE = """<style>
.case { border-bottom: 1px solid #e6e8ec }
.case > summary { display: grid; grid-template-columns: 6.5em minmax(8em, 1fr) 3fr; gap: 0.8em;
                  padding: 0.35em 0; align-items: baseline; overflow-wrap: anywhere }
.case > summary:hover { background: #f3f5f8 }
.case[open] > summary b { font-size: 1.25em }
.grade { font-weight: 600; padding: 0 0.5em; border-radius: 0.3em; text-align: center; white-space: nowrap }
.grade.failed { background: #b3261e; color: white }
.grade.doubtful { background: #ffd66b }
.grade.good { background: #d3efd9 }
.sheet { padding-bottom: 1.5em; overflow-wrap: anywhere }
.sheet h3 { margin: 1em 0 0.2em; break-after: avoid }
.sheet p { margin: 0.2em 0 }
.organ { break-inside: avoid }
.key { display: inline-block; width: 0.8em; height: 0.8em; margin-right: 0.4em; border: 1px solid #1c2026 }
.planes, .patches { display: grid; gap: 0.4em; margin-top: 0.4em }
.planes { grid-template-columns: repeat(3, 1fr) }
.patches { grid-template-columns: repeat(auto-fill, minmax(9.5em, 1fr)); font-size: 0.85em; line-height: 1.3 }
.sheet figure { margin: 0 }
svg { display: block; background: black }
svg path { fill: none; stroke-width: 1.5; stroke-linejoin: round; vector-effect: non-scaling-stroke }
svg .other { stroke-width: 1; stroke-dasharray: 4 3 }
svg .flag { stroke: #ff2a2a; stroke-width: 2.5; stroke-linecap: round }
svg text { fill: white; stroke: black; stroke-width: 3; paint-order: stroke; font-size: 17px }
.patches svg text { font-size: 30px }
input, button { font: inherit }
.paper { display: none }
@media print {
  body { font-size: 9pt; margin: 0; max-width: none; print-color-adjust: exact }
  .screen, body:has(.case[open]) :is(.all, h1, .case:not([open])) { display: none }
  .paper { display: block; break-inside: avoid }
  .case-name { float: right }
  .planes { width: 70% }
  .patches { grid-template-columns: repeat(8, 1fr) }
  .sheet .sign { margin-top: 2.5em; display: flex; gap: 2em }
  .sign span { flex: 1; border-top: 1px solid }
  footer { margin-top: 1em }
}
</style>"""
_SCRIPT = """<script>
const cases = [...document.querySelectorAll(".case")];
function fill(one) {
  const waiting = one.querySelector("template");
  if (waiting) waiting.replaceWith(waiting.content);
}
cases.filter(one => one.open).forEach(fill);
document.addEventListener("toggle", ({target}) => {
  if (!target.open) return;
  fill(target);
  const top = target.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) target.scrollIntoView();
}, true);
document.addEventListener("click", ({target}) => target.matches("button") && print());
document.querySelector("input").addEventListener("input", ({target}) => {
  const wanted = target.value.toLowerCase();
  for (const one of cases) one.hidden = !one.firstChild.textContent.toLowerCase().includes(wanted);
});
</script>"""
_SIGN_OFF = (
    '<p class="screen"><button>Print this case to sign it off</button></p><div class="paper">'
    "<p>These pictures show a few slices. I have looked through all the others too.</p>"
    '<p class="sign"><span>Reviewer</span><span>Signature</span><span>Date</span></p></div>'
)


def results_page(cases: Sequence[Listed]) -> str:
    """Return the page of these cases, in their order."""
    counts = Counter(map(_grade_of, cases))
    tally = ", ".join(f"{counts[grade]} {grade}" for grade in GRADES)
    heading = (
        f'<div class="all"><p>{counted(len(cases), "case")}, worst first: {tally}. '
        "A verdict and an expected Dice are estimates. Red marks the patches that are worth a visit.</p>"
        '<p class="screen"><input type="search" aria-label="Find" placeholder="Find a case or verdict"></p>'
        "</div><noscript>The cases' pictures need JavaScript.</noscript>"
    )
    return document("Results", [_STYLE, heading, *(_case(one, len(cases) == 1) for one in cases), _SCRIPT])


def _grade_of(case: Listed) -> str:
    return "failed" if case.failure else worst_of(one["verdict"] for one in case.organs.values())


def _badge(grade: str) -> str:
    return element("span", escape(grade), **{"class": f"grade {grade}"})


def _case(case: Listed, opened: bool) -> str:
    organs = "; ".join(
        f"{name} {'confirmed' if organ['confirmed'] else organ['verdict']} {organ['expected_dice']:.2f}"
        for name, organ in case.organs.items()
    )
    said = escape(f"{case.failure} {organs}".strip())
    return (
        f'<details class="case" name="case"{" open" * opened}><summary>{_badge(_grade_of(case))} '
        f"<b>{escape(case.name)}</b> <span>{said}</span></summary>"
        f'<template><div class="sheet">{"".join(_sheet(case))}</div></template></details>'
    )


def _sheet(case: Listed) -> Iterator[str]:
    if case.folder is None:
        yield "<p>This case has no result.</p>"
        return
    report = case.report
    try:
        pictures = read_pictures(case.folder)
    except InputError:
        pictures = {}
    colours = {
        name: "#" + bytes(round(255 * part) for part in colour).hex()
        for name, colour in colours_of(report["organs"]).items()
    }
    stamps = {
        "scan": report.get("image"),
        "prior": report.get("prior"),
        "result": report["files"].get("result.mresult"),
    }
    facts = ", ".join(f"{name} {str(stamp)[:8]}" for name, stamp in stamps.items() if stamp)
    yield f"<p><small>In the folder {escape(case.folder.name)}. Checksums: {escape(facts)}.</small></p>"
    yield from (f"<p>Note: {escape(note)}</p>" for note in report["notes"])
    heading = f'<section class="organ"><small class="paper case-name">{escape(case.name)}</small>'
    for name, organ in case.organs.items():
        yield from (
            heading,
            *_organ(name, organ, pictures.get(name, {}), colours),
            "</section>",
        )
    yield _SIGN_OFF


def _organ(
    name: str, organ: Mapping[str, Any], pictures: Mapping[str, Any], colours: Mapping[str, str]
) -> Iterator[str]:
    key = f'<span class="key" style="background:{colours[name]}"></span>'
    yield f"<h3>{key}{escape(name)} {_badge(organ['verdict'])}</h3>"
    said = [
        f"Expected Dice {organ['expected_dice']:.2f}: {organ['reason']}.",
        f"Volume {organ['volume_ml']:.1f} mL.",
        *([f"It has had {counted(len(organ['edits']), 'edit')}."] if organ["edits"] else []),
        *(["The user has confirmed it."] if organ["confirmed"] else []),
        *organ["notes"],
    ]
    yield f"<p>{escape(' '.join(said))}</p>"
    planes, cuts = (
        [_cut(cut, name, colours) for cut in pictures.get(kind, ())] for kind in ("planes", "patches")
    )
    yield f'<div class="planes">{"".join(planes)}</div><div class="patches">'
    for number, patch in enumerate(organ["patches"], 1):
        caption = f"{number}. {patch['place'].capitalize()}, doubt {patch['doubt']:.0%}: {patch['reason']}"
        where = "At LPS {:.0f}, {:.0f}, {:.0f} mm".format(*patch["centre"])
        picture = "".join(cuts[number - 1 : number])
        yield element("figure", f"{picture}<figcaption>{escape(caption)}</figcaption>", title=where)
    yield '</div><p class="paper">☐ Accepted &emsp; ☐ To be mended &emsp; ☐ Rejected</p>'


def _cut(cut: Mapping[str, Any], organ: str, colours: Mapping[str, str]) -> str:
    left, top = SIDES[cut["plane"]]
    parts = [
        element("image", href=f"data:image/jpeg;base64,{cut['jpeg']}", width=SIDE, height=SIDE),
        *(
            element("path", d=line, stroke=colours[name], **({} if name == organ else {"class": "other"}))
            for name, line in cut["outlines"].items()
        ),
        element("path", d=cut["flagged"], **{"class": "flag"}) if cut["flagged"] else "",
        text(left, 8, SIDE / 2),
        text(top, SIDE / 2, 28, "middle"),
        text(f"{cut['plane']}, {cut['width_mm']} mm", 8, SIDE - 10),
    ]
    label = f"{organ}, {cut['plane']}"
    return element("svg", "".join(parts), viewBox=f"0 0 {SIDE} {SIDE}", role="img", aria_label=label)
