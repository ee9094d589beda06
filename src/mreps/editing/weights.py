"""The log odds by which a click is read, in the order of the features in `pull`.

One set serves all organs. It is fitted to simulated clicks on real scans: see `benchmarks.clicks`.
"""

import numpy as np

# That the click is about the nearest wall.
_WALL = [
    0.33,  # a constant
    2.56,  # the log of its distance
    -0.38,  # whether the click is inside
    1.82,  # its doubt
    4.48,  # how sharply it bends
    -0.15,  # how far it faces across thick slices
    -0.7,  # whether the same place was clicked before
]
# That it is about a far place: the tip of a leak, and the bottom of a hollow.
_FAR = [
    (2.09, -2.42),  # a constant
    (-2.3, -3.57),  # the log of its distance, in radii
    (-0.73, -1.74),  # that, squared
    (-1.15, -0.21),  # how ill the distance suits its likely error
    (0.37, 0.89),  # its doubt
    (0.89, -0.37),  # the mean doubt within the ball round it
    (-2.35, -1.78),  # the area in that ball
    (0.06, 0.26),  # how well that area faces away from the click
    (2.25, 2.53),  # how well the wall near the click does
    (4.07, 0.81),  # how well the wall within that distance does
    (-3.85, -3.49),  # how far the wall reaches beyond it
    (-2.76, 1.18),  # the area beyond the click, over that in the ball
    (0.32, -1.94),  # how unlike the organ the image is on the way
    (1.04, -0.72),  # how far the way runs across thick slices
]
# That a cell has the wrong side: where the organ is cut, and where it grows.
_CELL = [
    (-2.4, -3.48),  # its depth from the boundary, in lengths of the pull
    (0.94, 1.27),  # a constant
    (-1.05, -0.65),  # the log of that length, in likely errors
    (-0.46, -0.76),  # the log of that length, in radii
    (-0.12, -0.56),  # its distance aside
    (0.03, -0.11),  # that, for a long pull
    (0.15, 0.15),  # that, for a pull across thick slices
    (0.63, 1.54),  # whether it lies on the way
    (-0.12, -0.13),  # its height towards the foot
    (0.22, -0.02),  # its height beyond the click
    (1.38, -0.23),  # the doubt of its wall
    (-0.17, 0.67),  # how well that wall faces along the pull
    (0.99, -0.92),  # how unlike the organ the image is there
    (0.3, -0.07),  # whether it lies in the foot's slices
    (1.94, 5.68),  # the chance that it lies in the ball round the true foot
    (2.59, 4.2),  # the chance that it lies near that ball
    (-1.31, 0.51),  # how plain the edge at the click is
    (3.07, -1.81),  # that, times how unlike the organ the cell is
    (0.19, -0.87),  # nearness to the ball, signed by the side of the click
]

FOOT_WEIGHTS = np.concatenate([_WALL, *np.transpose(_FAR)])
CUT_WEIGHTS, GROW_WEIGHTS = np.transpose(_CELL)
