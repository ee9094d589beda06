"""Each table: the jobs that measure it, its targets, and its text.

A table is a function that takes a `Scorer`, and returns its jobs and a function that gives its text.
"""

import json
import statistics
from dataclasses import dataclass

import SimpleITK as sitk

from benchmarks import sets
from benchmarks.figures.jobs import Job
from benchmarks.figures.pages import figure, markdown, number, target
from benchmarks.sets import PELVIS, SHARED, VENTRICLES, Study, pair


@dataclass(frozen=True)
class Row:
    """Some organs of a study, and their least Dice: one figure for all, or one for each."""

    title: str
    study: Study
    organs: tuple[str, ...]
    median: object = None
    low: object = None
    drawn: object = None


POPULATIONS = [
    Row("Spleen, CT", sets.ABDOMEN_CT, ("spleen",), 0.95, 0.85, 0.96),
    Row("Kidneys, CT", sets.ABDOMEN_CT, pair("kidney"), 0.93, 0.85, 0.94),
    Row("Liver, CT", sets.ABDOMEN_CT, ("liver",), 0.955, 0.85, 0.96),
    Row("Stomach, CT", sets.ABDOMEN_CT, ("stomach",), 0.82, 0.65, 0.90),
    Row("Spleen, MR", sets.ABDOMEN_MR, ("spleen",), 0.93, 0.85, 0.94),
    Row("Kidneys, MR", sets.ABDOMEN_MR, pair("kidney"), 0.92, 0.85, 0.93),
    Row("Liver, MR", sets.ABDOMEN_MR, ("liver",), 0.925, 0.85, 0.94),
    Row("Left ventricle, MR", sets.HEART, ("left_ventricle",), 0.955, 0.91, 0.965),
    Row("Right ventricle, MR", sets.HEART, ("right_ventricle",), 0.91, 0.82, 0.935),
    Row("Prostate, MR", sets.PROSTATE, ("prostate",), 0.87, 0.78, 0.94),
    Row("Hippocampus, MR", sets.HIPPOCAMPUS, ("hippocampus",), 0.915, 0.88, 0.935),
    Row("Caudate, MR", sets.BRAIN, pair("caudate"), 0.91, 0.87, 0.92),
    Row("Putamen, MR", sets.BRAIN, pair("putamen"), 0.925, 0.87, 0.93),
    Row("Parotid, CT with 4 to 5 mm voxels", sets.PAROTIDS, pair("parotid"), 0.83, 0.70, 0.87),
]
REAL_DAY = Row(
    "Stomach on a real cone-beam day, from the plan", sets.CONE_BEAM, ("stomach_duodenum",), 0.70, None, 0.82
)
SIMULATED = Row("Pelvis on simulated days, from one", sets.ONE_DAY, PELVIS)
PATIENTS = [
    REAL_DAY,
    Row("Pelvis on simulated days, from 15", sets.FIFTEEN_DAYS, PELVIS),
    SIMULATED,
    Row("Pelvis on simulated days, with no prior", sets.NO_DAY, PELVIS, drawn=(0.95, 0.94, 0.85)),
    Row("Liver, CT, with no prior", sets.NO_LIVER, ("liver",), drawn=0.92),
]
SYSTOLES = [Row("Ventricles at systole, from diastole", sets.SYSTOLE, VENTRICLES, (0.94, 0.86), (0.85, 0.72))]
OTHERS = [
    Row("Pallidum, MR", sets.OTHER_BRAIN, ("pallidum_left",)),
    Row("Lateral ventricle, MR", sets.OTHER_BRAIN, ("lateral_ventricle_left",)),
    Row("Brainstem, CT", sets.OTHER_NECK, ("brainstem",)),
    Row("Mandible, CT", sets.OTHER_NECK, ("mandible",), 0.92),
    Row("Spinal cord, CT", sets.OTHER_NECK, ("spinal_cord",)),
    Row("Pelvis, from the other patient's scan", sets.OTHER_PELVIS, PELVIS, low=0.60),
]
SECONDS = {  # with no drawing, which trains the priors, and with contours; None where that is not measured
    sets.ABDOMEN_CT: (520, 220),
    sets.ABDOMEN_MR: (220, 80),
    sets.HEART: (160, 70),
    sets.PROSTATE: (100, 30),
    sets.HIPPOCAMPUS: (35, 15),
    sets.BRAIN: (80, 15),
    sets.PAROTIDS: (55, 15),
    sets.CONE_BEAM: (25, 5),
    sets.FIFTEEN_DAYS: (110, 40),
    sets.ONE_DAY: (65, 40),
    sets.NO_DAY: (None, 50),
    sets.NO_LIVER: (None, 35),
    sets.SYSTOLE: (400, None),
    sets.OTHER_BRAIN: (50, None),
    sets.OTHER_NECK: (90, None),
    sets.OTHER_PELVIS: (80, None),
}
EDITED = [  # with the seconds to check and mend 30 labels
    ("Hippocampus", sets.HIPPOCAMPUS, "hippocampus", 20),
    ("Left caudate", sets.BRAIN, "caudate_left", 30),
    ("Left kidney, CT", sets.ABDOMEN_CT, "kidney_left", 70),
    ("Liver, CT", sets.ABDOMEN_CT, "liver", 140),
    ("Prostate, MR", sets.PROSTATE, "prostate", 40),
    ("Right ventricle", sets.HEART, "right_ventricle", 40),
]
EDITED_CASES = 5
FITS = [  # folder, organ, cases, seconds and options; then the least Dice and the greatest Hausdorff distance
    ("Mandible", ("jaw-shapes", "mandible", 8, 15), 0.955, 4),
    ("Both parotids as one organ", ("jaw-shapes", "parotids", 8, 20), 0.93, None),
    ("Liver", ("abdomen-ct", "liver", 15, 60), 0.975, 13),
    ("Left kidney", ("abdomen-ct", "kidney_left", 15, 20), 0.96, 9),
    ("Right kidney", ("abdomen-ct", "kidney_right", 15, 20), 0.96, 9),
    ("Hippocampus", ("hippocampus", "hippocampus", 40, 15), 0.955, None),
    ("Parotid", ("headneck-shapes", "parotid_left", 8, 8), 0.93, None),
    ("`kidney`, one figure", ("kidney", "kidney", 20, 20, "--most-figures", 1), 0.955, None),
    ("Spinal cord, one figure", ("headneck-shapes", "spinal_cord", 8, 8, "--most-figures", 1), 0.90, None),
    (
        "Optic nerve, one figure",
        ("headneck-shapes", "optic_nerve_left", 8, 6, "--most-figures", 1),
        0.95,
        None,
    ),
]


def _runs(scorer, study):
    """Return a study's jobs with no drawing and with contours; either may be None."""
    alone, drawn = SECONDS[study]
    other = ("--", "--other-patient") if study is sets.OTHER_PELVIS else ()
    return alone and scorer.segment(study, alone, *other), drawn and scorer.segment(
        study, drawn, "--contours"
    )


def _jobs(scorer, rows):
    return [job for row in rows for job in _runs(scorer, row.study) if job]


def _each(job, organs, measure, digits=3, **bounds):
    """Return a measure of each organ. A bound is one for all, or one for each."""
    if job is None:
        return ""
    spread = {name: one if isinstance(one, tuple) else (one,) * len(organs) for name, one in bounds.items()}
    return " / ".join(
        figure(job.scores[organ].get(measure), digits, **{name: own[k] for name, own in spread.items()})
        for k, organ in enumerate(organs)
    )


def _dice(job, organs, measure, least):
    wanted = " / ".join(target(one)[2:-1] for one in (least if isinstance(least, tuple) else (least,)))
    return _each(job, organs, measure, at_least=least) + (f" ({wanted})" if job and wanted else "")


def _legality(jobs):
    """Return the sentence on what must hold for any figure to count."""
    runs = [job.scores for job in jobs]
    organs = [one for run in runs for one in run.values() if isinstance(one, dict)]

    def over(combine, measure, digits=0, **bound):
        return figure(combine(one[measure] for one in organs if measure in one), digits, **bound)

    left_out = figure(sum(run.get("left_out", 0) for run in runs if "left_out" in run), 0, at_most=0)
    return (
        f"Results refused: {over(sum, 'refused', at_most=0)}. Training scans left out: {left_out}. "
        f"Surfaces that cross themselves: {over(sum, 'crossed', at_most=0)}.\n"
        f"At worst, an m-rep has {over(max, 'spokes', at_most=2000)} spokes (2,000), a quarter of its tips "
        f"lie within {over(max, 'tip_mm', 2, at_most=1)} mm of the surface (1), and the label map\n"
        f"agrees with the surface by a Dice of {over(min, 'agreement', 3, at_least=0.98)} (.98)."
    )


def _segmenting(rows):
    def table(scorer):
        def line(row):
            alone, drawn = _runs(scorer, row.study)
            return [
                row.title,
                number((alone or drawn).scores[row.organs[0]]["n"], 0),
                _dice(alone, row.organs, "dice", row.median),
                _dice(alone, row.organs, "low_dice", row.low),
                _each(alone, row.organs, "worst_dice", 2),
                _dice(drawn, row.organs, "dice", row.drawn),
            ]

        jobs = list(dict.fromkeys(_jobs(scorer, rows)))
        heads = "Organ", "Cases", "No drawing, median", "Nine in ten reach", "Worst", "Three contours, median"
        return jobs, lambda: f"{markdown(heads, map(line, rows))}\n\n{_legality(jobs)}"

    return table


def headline(scorer):
    """The README's table. Of several organs in a row it shows the worst."""
    titles = (
        "Spleen, CT",
        "Kidneys, CT",
        "Liver, CT",
        "Stomach, CT",
        "Left vent",
        "Prostate",
        "Hippo",
        "Parotid",
    )
    rows = [*(row for row in POPULATIONS if row.title.startswith(titles)), REAL_DAY, SIMULATED]

    def line(row):
        alone, drawn = _runs(scorer, row.study)
        columns = (alone, "n", 0), (alone, "dice", 2), (alone, "worst_dice", 2), (drawn, "dice", 2)
        return [
            row.title.replace("simulated", "*simulated*"),
            *(
                number(min(job.scores[organ][measure] for organ in row.organs), digits)
                for job, measure, digits in columns
            ),
        ]

    heads = "Organ", "Scans tested", "No drawing, median", "Its worst case", "Three contours, median"
    return _jobs(scorer, rows), lambda: markdown(heads, map(line, rows))


def _verdicts(rows):
    columns = {
        "Bad but `good`": ("silent", 0, "at_most", 0),
        "Alarms": ("alarms", 2, "at_most", 0.20),
        "Error of the expected Dice": ("dice_error", 2, "at_most", 0.03),
        "Area under the ROC curve": ("doubt_auc", 2, "at_least", 0.85),
        "Worst points flagged": ("flagged_recall", 2, "at_least", 0.60),
        "All points flagged": ("flagged_share", 2, "at_most", 0.15),
        "Miscalibration": ("doubt_miscalibration", 2, "at_most", 0.05),
    }

    def table(scorer):
        def line(row):
            job = _runs(scorer, row.study)[0]
            cells = (
                _each(job, row.organs, measure, digits, **{side: bound})
                for measure, digits, side, bound in columns.values()
            )
            return [row.title, *cells]

        heads = "Organ", *(head + target(column[-1]) for head, column in columns.items())
        return [_runs(scorer, row.study)[0] for row in rows], lambda: markdown(heads, map(line, rows))

    return table


def training(scorer):
    studies = list(dict.fromkeys(row.study for row in (*POPULATIONS, *PATIENTS) if row.study.train))

    def line(study):
        runs = [json.loads(file.read_text()) for file in study.store.glob("*.json")]
        seconds = statistics.median(run["cpu_seconds"] for run in runs)
        organs, cases = len(study.organs), len(study.split[0])
        on_two_cores = 15 * organs if cases == 1 else 120 if organs >= 4 else 40 if organs == 1 else None
        most = on_two_cores and 2 * on_two_cores
        return [
            f"`{study.folder}`".replace("`days`", "Simulated days"),
            organs,
            cases,
            figure(seconds, 0, at_most=most) + target(most),
            figure(max(run["gigabytes"] for run in runs), 1, at_most=3),
        ]

    heads = "Set", "Organs", "Scans", "CPU seconds", "GB (3)"
    return [_runs(scorer, study)[0] for study in studies], lambda: markdown(heads, map(line, studies))


def clicks(scorer):
    jobs = [
        scorer.one_organ("segment", study, organ, EDITED_CASES, 15 + seconds * 0.7, "--clicks", 5)
        for _, study, organ, seconds in EDITED
    ]

    def line(row, job):
        title, study, organ, _ = row
        found, reader = job.scores[organ], sitk.ImageFileReader()
        reader.SetFileName(str(study.root / f"labels/{study.split[1][0]}.nii.gz"))
        reader.ReadImageInformation()
        most = round(max(found["hausdorff"] / 2, 2 * min(reader.GetSpacing())), 1)
        after = figure(round(found["edited_hausdorff"], 1), 1, at_most=most)
        gained = figure(found["edited_dice"], missed=found["edited_dice"] <= found["dice"])
        return [
            title,
            f"{found['hausdorff']:.1f} to {after}{target(most)}",
            f"{number(found['dice'])} to {gained}",
            figure(found["harmed"], 0, at_most=0),
        ]

    heads = "Organ", "Hausdorff distance, mm", "Dice", "Harmed (0)"
    return jobs, lambda: markdown(heads, map(line, EDITED, jobs))


def check(scorer):
    checked, alone = (
        [scorer.one_organ(verb, study, organ, EDITED_CASES, share * cost) for _, study, organ, cost in EDITED]
        for verb, share in (("check", 1), ("segment", 0.15))
    )

    def line(row, job, unaided):
        found, prior_alone = job.scores[row[2]], unaided.scores[row[2]]["dice"]
        return [
            row[0],
            figure(found["caught"], 2, at_least=0.90),
            figure(found["false_alarms"], 2, at_most=0.10),
            figure(found["kept_dice"], at_least=0.96),
            number(found["spoiled_dice"]),
            figure(found["mended_dice"], missed=found["mended_dice"] <= prior_alone),
            number(prior_alone),
        ]

    heads = (
        "Organ",
        "Caught (.9)",
        "False alarms (.1)",
        "True, mended (.96)",
        "Spoilt",
        "Mended",
        "Prior alone",
    )
    return checked + alone, lambda: markdown(heads, map(line, EDITED, checked, alone))


def fits(scorer):
    jobs = [scorer.fit(*words) for _, words, *_ in FITS]

    def line(row, job):
        title, (_, organ, *_), least, most = row
        found = job.scores[organ]
        return [
            title,
            number(found["n"], 0),
            figure(found["dice"], at_least=least) + target(least),
            figure(found["hausdorff"], 1, at_most=most) + target(most),
            number(found["lean_deg"], 1),
            figure(found["spokes"], 0, at_most=2000),
            figure(found["crossed"], 0, at_most=0),
            number(job.scores["case_s"], 2),
        ]

    heads = (
        "Organ",
        "Cases",
        "Dice",
        "Hausdorff distance, mm",
        "Lean, °",
        "Spokes",
        "Crossed",
        "Seconds a case",
    )
    return jobs, lambda: markdown(heads, map(line, FITS, jobs))


def warp(scorer):
    tool, days = SHARED / "tools/score_warp.py", 1 if scorer.smoke else 3
    jobs = [
        Job(f"warp-{one}", (tool, *sets.planning_scan(one), "--days", days), 75) for one in ("002", "005")
    ]
    rows = {
        "In the organs, mm": ("organs_mm", 2, 1.4),
        "In the tissue within 30 mm, mm": ("tissue_mm", 2, 1.5),
        "In bone, mm": ("bone_mm", 2, 0.7),
        "Share of the body that folds": ("folded", 3, 0),
    }

    def line(title):
        measure, digits, most = rows[title]
        return [title + target(most), *(figure(job.scores[measure], digits, at_most=most) for job in jobs)]

    return jobs, lambda: markdown(("Mean error", "Patient 002", "Patient 005"), map(line, rows))


def picture(scorer):
    """It is no table, and has no place between markers: its job writes its file."""
    words = "-m", "benchmarks.picture", *([sets.kept() / "picture.png"] if scorer.smoke else [])
    job = Job("picture", words, 15, priors=frozenset([sets.HIPPOCAMPUS, sets.CONE_BEAM]))
    return [job], lambda: "The README's picture is drawn."


def _benchmarks(*, alone=False, **groups):
    """Return the table that `make bench` prints for some groups, each with its seconds and its studies."""

    def table(scorer):
        smoke = ("--smoke",) if scorer.smoke else ()
        jobs = [
            Job(name, ("-m", "benchmarks", name, *smoke), seconds, priors=frozenset(studies), alone=alone)
            for name, (seconds, *studies) in groups.items()
        ]

        def text():
            tables = [[line for line in job.printed.splitlines() if line.startswith("|")] for job in jobs]
            return "\n".join([*tables[0][:2], *(line for lines in tables for line in lines[2:])])

        return jobs, text

    return table


# In the order in which they are measured, so that a run that is cut short has the chief ones.
TABLES = {
    "populations": _segmenting(POPULATIONS),
    "patients": _segmenting(PATIENTS),
    "headline": headline,
    "picture": picture,
    "verdicts": _verdicts([*POPULATIONS, SIMULATED]),
    "training": training,
    "speed": _benchmarks(
        segment=[35], dicom=[10], edit=[12], check=[15], compare=[10], panels=[25], alone=True
    ),
    "clicks": clicks,
    "check": check,
    "fits": fits,
    "warp": warp,
    "other-organs": _segmenting(OTHERS),
    "systole": _segmenting(SYSTOLES),
    "systole-verdicts": _verdicts(SYSTOLES),
    "peers": _benchmarks(elastix=[170, sets.ONE_DAY, sets.HIPPOCAMPUS], unet=[330, sets.ABDOMEN_CT]),
    "growth": _benchmarks(cases=[90], voxels=[90], organs=[120]),
    "commands": _benchmarks(start=[3], fit=[15], train=[40], starts=[15], others=[50], demo=[60], alone=True),
}
