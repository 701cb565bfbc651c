"""Channel indices of the pixel network's output, which has one cell for each 4x4 pixels of its input."""

# Two cells belong to one instance with logit `4 - 6 * distance` between their embeddings.
EMBEDDING_SIZE = 16
BOX = 16  # four distances in cells: to the left, top, right and bottom of the instance's box
# Probabilities. The qualities are the expected IoU of the cell's box, and of the mask that its embedding defines.
BOX_QUALITY, MASK_QUALITY, ANNOTATED_CLASS, OBJECTNESS = range(20, 24)
BOUNDARY = 24  # four probabilities of an instance boundary: top left, top right, bottom left and bottom right quadrant
CHANNEL_COUNT = 28
