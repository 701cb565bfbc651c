"""Column indices of the arrays in `RegionGraph`."""

PALETTE_SIZE = 16
DIRECTION_COUNT = 16

# Columns of `RegionGraph.sums`. Unless noted otherwise, each is a mean times the area.
AREA, X, Y, XX, XY, YY = range(6)
LIGHTNESS, LAB_A, LAB_B, LIGHTNESS_SQUARED, CHROMA_SQUARED, CHROMATICITY_A, CHROMATICITY_B = range(6, 13)
TEXTURE, AXIAL_ANISOTROPY, DIAGONAL_ANISOTROPY, RARITY, COLOUR_SCATTER, PERIPHERY, CONTRAST = range(13, 20)
# INNER_* describe the edges inside a region. INNER_BOUNDARY and INNER_GRADIENT are means times INNER_LENGTH.
IMAGE_BORDER_LENGTH, INNER_LENGTH, INNER_BOUNDARY, INNER_GRADIENT = range(20, 24)
LIGHTNESS_X, LIGHTNESS_Y, LIGHTNESS_RR, LOG_LIGHTNESS = range(24, 28)  # L times x, y and x^2 + y^2; log L
PALETTE = 28
# These are means times DEPTH_AREA, the area with valid depth. A frame without depth omits them.
DEPTH_AREA, POINT, POINT_SQUARED, NORMAL = 44, 45, 48, 49
ROUGHNESS, HEIGHT, ON_SUPPORT, ON_PLANE, NORMAL_UP = range(52, 57)
INNER_DEPTH_LENGTH, INNER_DEPTH_JUMP, INNER_CONCAVITY = range(57, 60)  # the last two are means times the first
COLOUR_SUM_COUNT, DEPTH_SUM_COUNT = 44, 60

# Columns of `RegionGraph.maxima`: the support function in each direction, then these. Merging takes the maximum.
MAX_HEIGHT, NEGATED_MIN_HEIGHT = DIRECTION_COUNT, DIRECTION_COUNT + 1  # above the support plane
MAX_MERGE_COST = DIRECTION_COUNT + 2  # the negated logit of the least probable merge that formed the region
MAXIMA_COUNT = DIRECTION_COUNT + 3
INITIAL_MAXIMUM = -10.0

# Columns of `RegionGraph.edge_sums`, each a mean times the length. Gradients span 1, 3 and 7 pixels.
LENGTH, LIGHTNESS_GRADIENT, CHROMA_GRADIENT, CHROMATICITY_GRADIENT, VALLEY, BOUNDARY, LOGIT = 0, 1, 4, 7, 8, 9, 10
NORMAL_X, NORMAL_Y, LIGHTNESS_DELTA, WIDE_LIGHTNESS_DELTA, CHROMA_DELTA = range(11, 16)
# These are means times DEPTH_LENGTH, the length with valid depth, except COVERAGE_DELTA.
DEPTH_DELTA, COVERAGE_DELTA, DEPTH_LENGTH, DEPTH_JUMP, NORMAL_ANGLE, CONVEXITY, PLANE_OFFSET, CONCAVITY = range(16, 24)
COLOUR_EDGE_SUM_COUNT, DEPTH_EDGE_SUM_COUNT = 16, 24
SIGNED_RANGE = (NORMAL_X, COVERAGE_DELTA + 1)  # these columns change sign when the edge's regions are swapped
