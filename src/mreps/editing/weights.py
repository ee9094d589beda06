"""The log odds by which a click is read, in the order of the features in `choices` and `mistake`.

One set serves all organs. It is fitted to simulated clicks on real scans: see `benchmarks.clicks`.
"""

import numpy as np

# That the click is about the nearest wall.
_WALL = [
    0.58,  # a constant
    1.73,  # the log of its distance
    -0.07,  # whether the click is inside
    -0.03,  # its doubt
    2.17,  # how sharply it bends
    -0.02,  # how far it faces across thick slices
    -3.77,  # whether the same place was clicked before
]
# That it is about a far place: the tip of a leak, and the bottom of a hollow.
_FAR = [
    (0.02, -0.6),  # a constant
    (-3.63, -2.97),  # the log of its distance, in radii
    (-0.95, -1.05),  # that, squared
    (-0.49, -0.57),  # how ill the distance suits its likely error
    (-0.23, 0.79),  # its doubt
    (0.76, -0.19),  # the mean doubt within the ball round it
    (-1.71, -3.05),  # the area in that ball
    (-0.88, -0.76),  # how well that area faces away from the click
    (1.9, 1.95),  # how well the wall near the click does
    (1.7, 2.13),  # how well the wall within that distance does
    (-4.26, -0.43),  # how far the wall reaches beyond it
    (-0.48, 0.41),  # the area beyond the click, over that in the ball
    (0.16, -2.35),  # how unlike the organ the image is on the way
    (1.13, 1.13),  # how far the way runs across thick slices
    (0.58, 1.32),  # how well it faces away from the click
    (-1.18, -1.25),  # the depth half way there
    (0.54, 0.93),  # the depth beyond the click
    (-3.43, -5.63),  # the mean depth round it
]
# That a cell has the wrong side: where the organ is cut, and where it grows.
_CELL = [
    (-1.58, -3.15),  # its depth from the boundary, in lengths of the pull
    (-1.67, -0.18),  # a constant
    (-0.32, -0.89),  # whether the pull is of a far place
    (-0.34, -0.72),  # the log of its length, in likely errors
    (-0.53, -1.12),  # the log of that length, in radii
    (0.07, 1.16),  # the log of that length, in voxels
    (-1.82, -0.41),  # the doubt on the way from the click to the foot
    (0.43, 0.64),  # how unlike the organ the image is on that way
    (-0.49, -0.03),  # the doubt of the cell's own wall
    (-0.04, -0.29),  # its distance aside from that way
    (-0.12, -0.38),  # that, for a long pull
    (-0.35, -0.81),  # its distance from the click
    (0.18, -0.01),  # how well its wall faces along the pull
    (1.85, 2.93),  # the chance that it lies near the ball round a far foot
    (0.48, 0.18),  # how unlike the organ the image is there
    (0.1, 0.26),  # how much commoner its grey value is across the wall
    (1.06, -0.34),  # the chance that a random walk from it ends as wrong
    (0.53, 0.78),  # the log odds of that
    (1.13, 0.01),  # the doubt on the way, where it is over the organ's usual one
    (2.04, 0.63),  # likewise, that of the cell's wall
]

FOOT_WEIGHTS = np.concatenate([_WALL, *np.transpose(_FAR)])
CUT_WEIGHTS, GROW_WEIGHTS = np.transpose(_CELL)
