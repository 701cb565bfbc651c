"""The values of a uint8 training label map."""

UNLABELLED = 0
FIRST_SEGMENT = 150  # 1 to 149 are objects; 150 to 254 are SAM segments, which may or may not be objects
BACKGROUND = 255
