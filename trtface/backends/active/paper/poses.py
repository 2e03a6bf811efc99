"""The pose space of one band of face sizes, in an image scaled so that the band starts at 20 pixels."""

import numpy as np

SMALLEST = 20
SIZE_STEP = 1.1
SIZES = np.rint(SMALLEST * SIZE_STEP ** np.arange(13))  # the paper's 13, a tenth apart
BAND = SIZE_STEP**13  # where the next band starts, in this one's smallest faces
INTERVALS = 4
FIRST_SIZE = np.array([0, 5, 8, 10, 13])  # of each interval: from 1, 1.5, 2 and 2.5 times the smallest

# A cell of level l has a side of 2**l pixels. The cascade tolerates a shift of a twentieth of the face,
# so the tree stops at cells of about a tenth, and not at single pixels.
LEAF_LEVEL = np.array([1, 2, 2, 2])
LEVELS = 6  # above these, no question tells anything, and cells split at once

FACTORS, DIRECTIONS = 5, 5  # windows of 1 to 5 times the cell; edges of any direction, or of one of four
FAMILIES = FACTORS * DIRECTIONS
BINS = 32  # an edge proportion is read to this precision, so that 0 and 1 have finite likelihoods
