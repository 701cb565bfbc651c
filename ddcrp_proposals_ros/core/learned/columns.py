"""Column indices of the arrays of a `RegionGraph`. Lengths are in cells, and 3D quantities in metres."""

# `edge_sums`: sums over the pairs of adjacent cells on the boundary between two regions.
LENGTH, EDGE_BOUNDARY, EMBEDDING_STEP, COLOUR_STEP = range(4)
DEPTH_LENGTH, DEPTH_JUMP, CREASE, CONCAVITY = range(4, 8)  # over the DEPTH_LENGTH pairs that have depth
FARTHER = 8  # the jump, signed: positive where the edge's second region is behind its first
EDGE_COLUMN_COUNT = 9

# `sums`: sums over a region's cells. The first columns are the network's channels up to `channels.BOUNDARY`, with each
# box as x0, y0, x1, y1, weighted by BOX_WEIGHT.
INTERIOR_BOUNDARY, AREA, BOX_WEIGHT, BOX_SQUARED, EMBEDDING_SQUARED, X, Y, FRAME_LENGTH = range(24, 32)
INNER_EDGES = 32  # the sum of the `edge_sums` of the edges that merging has removed
DEPTH_AREA, POINT, NORMAL, HEIGHT, ON_SUPPORT, ON_PLANE, UPWARD = 41, 42, 45, 48, 49, 50, 51  # over cells with depth
PIXEL_FRACTION = 52  # the exact area, as a fraction of the image
COLOUR, COLOUR_SQUARED = 53, 56  # RGB / 128
XX, XY, YY = range(57, 60)
COLUMN_COUNT = 60
