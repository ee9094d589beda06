"""Rules between structures: read, made and recognised, on balls whose margins are known exactly."""

import numpy as np
import pytest
from support import clinic

from mreps.base.errors import InputError
from mreps.imaging.isosurface import surface_of
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Volume
from mreps.radiotherapy.body import body_in
from mreps.radiotherapy.roles import targets, with_roles
from mreps.radiotherapy.rules import Rule, made, parsed, written
from mreps.radiotherapy.structures import Structure

GRID = clinic.grid_round(np.zeros(3), (1.2, 1.2, 2.5), reach=42)
POINTS = clinic.centres(GRID)
WATER = Volume(np.zeros(GRID.shape, np.int16), GRID.index_to_world)


def ball(radius, centre=(0, 0, 0)):
    return np.linalg.norm(POINTS - centre, axis=-1) < radius


def solid(inside):
    return surface_of(Volume(inside, GRID.index_to_world))


@pytest.mark.parametrize(
    "text", ["CTV + 7", "PTV-1 - (Rectum + 2.5) & Body", '"a (b)" + "5" + 1,2,3,4,5,6', '"x ""y"""']
)
def test_a_rule_is_written_as_it_was_read(text):
    assert written(parsed(text)) == text


def test_a_rule_is_read_from_left_to_right():
    assert parsed("Left lung + B - 3 mm") == Rule(Rule("Left lung", "+", "B"), "-", (3.0,) * 6)


@pytest.mark.parametrize(
    "text", ["", "A + ()", "(A + 5", "A + 5)", "A + 500", 'A "B"', '"A', "(" * 2000 + "A"]
)
def test_what_is_no_rule_is_refused(text):
    with pytest.raises(InputError, match="is no rule"):
        parsed(text)


def test_margins_unions_and_differences_have_their_analytic_sizes():
    balls = {"A": solid(ball(15)), "B": solid(ball(10, (28, 0, 0))), "None": None}

    def radius(text):
        return np.cbrt(made(parsed(text), balls).volume_mm3 * 3 / 4 / np.pi)

    assert [radius("A + 7"), radius("A - 4"), radius("A + B - 2")] == pytest.approx(
        [22, 11, np.cbrt(13**3 + 8**3)], abs=0.3
    )
    assert radius("A + 5 - (A + 2)") == pytest.approx(np.cbrt(20**3 - 17**3), abs=0.3)
    assert radius("A + 5 & (A + 2) + None") == pytest.approx(17, abs=0.3)
    assert made(parsed("A & B"), balls) is None and made(parsed("None + 5"), balls) is None
    uneven = made(parsed("A + 2,8,6,0,3,9"), balls).vertices
    assert np.r_[uneven.min(axis=0), uneven.max(axis=0)] == pytest.approx([-17, -21, -18, 23, 15, 24], abs=1)


def test_each_structure_of_a_plan_gets_its_role_and_its_margins_are_recognised():
    rectum = np.linalg.norm(POINTS[..., :2] - [0, 27], axis=-1) < 10 - 0.002 * POINTS[..., 2] ** 2 * 3
    ways = np.random.default_rng(0).normal(size=(40_000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    reach = np.where(ways > 0, [9, 4, 9], 9)  # a ball's margin is its normal's point of the ellipsoid
    edge = 15 * ways + reach**2 * ways / np.linalg.norm(reach * ways, axis=1, keepdims=True)
    uneven = (POINTS @ ways[:600].T.astype(np.float32) < np.sum(edge * ways, axis=1)[:600]).all(axis=-1)
    drawn = {
        ("PTV", "ORGAN"): ball(22),
        ("PTV_opt", "CONTROL"): ball(22) & ~rectum,
        ("PTV boost", "PTV"): uneven,
        ("Ring", ""): ball(30) & ~ball(22),
        ("CTV-1", "CTV"): ball(15),
        ("Rectum", "ORGAN"): rectum,
        ("Nodes", "ORGAN"): ball(6, (-30, -30, 0)) | ball(6, (30, -30, 0)),
        ("Femur_L", "ORGAN"): ball(8, (30, 30, 0)),
        ("Outline", "EXTERNAL"): np.abs(POINTS).max(axis=-1) < 39,
    }
    plan = [Structure(name, 1, (), kind, solid(inside)) for (name, kind), inside in drawn.items()]
    plan.append(Structure("Seed", 2, kind="MARKER", marks=(Contour(np.zeros((1, 3)), False),)))
    found = with_roles(plan, WATER, True, ["Rectum"], {})
    hows = {one.name: one.rule or one.role for one in found}
    assert parsed(hows.pop("PTV boost")).right == pytest.approx([9, 9, 9, 4, 9, 9], abs=0.6)
    ring = made(parsed(hows.pop("Ring")), {one.name: one.surface for one in plan})
    assert clinic.dice(ring.fill(GRID).array, drawn["Ring", ""]) > 0.95
    assert hows == {
        **{"PTV": "CTV-1 + 7", "PTV_opt": "PTV - Rectum", "CTV-1": "mrep", "Rectum": "mrep"},
        **{"Nodes": "warp", "Femur_L": "rigid", "Outline": "body", "Seed": "rigid"},
    }
    assert targets(found) == ["CTV-1"]


def test_the_user_has_the_last_word_unless_it_cannot_be_done():
    plan = [Structure(name, 1, surface=solid(ball(radius))) for name, radius in (("A", 9), ("B", 14))]
    asked = with_roles(plan, WATER, True, [], {"a": "b - 5"})
    assert [one.rule or one.role for one in asked] == ["B - 5", "mrep"]
    for roles, fault in [
        ({"C": "warp"}, "no structure C"),
        ({"A": "B + 1", "B": "A + 1"}, "in a circle"),
        ({"A": "skip", "B": "A + 1"}, "left out"),
    ]:
        with pytest.raises(InputError, match=fault):
            with_roles(plan, WATER, True, [], roles)


def test_the_body_is_the_days_within_a_cone_beams_view_and_the_plans_beyond_and_has_no_couch():
    grid = clinic.grid_round(np.zeros(3), (2.0, 2.0, 40.0), reach=180)
    x, y, _ = np.moveaxis(clinic.centres(grid), -1, 0)
    planned, thinner = np.hypot(x / 160, y / 90) < 1, np.hypot(x / 160, y / 80) < 1
    values = np.where(thinner & (np.hypot(x, y - 20) > 15), 0, np.where(np.abs(y - 86) < 2, 200, -990))
    image = Volume(np.where(np.hypot(x, y) < 120, values, -1000).astype(np.int16), grid.index_to_world)
    found = body_in(image, surface_of(image.with_array(planned))).fill(grid).array
    within, beyond = np.hypot(x, y) < 100, np.hypot(x, y) > 125
    assert (
        np.mean(found[within] != thinner[within]) < 0.004 < 0.05 < np.mean(planned[within] != thinner[within])
    )
    assert clinic.dice(found[beyond], planned[beyond]) > 0.99
