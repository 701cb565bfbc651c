"""Whole-image segmentation by the spatial ddCRP and its hierarchical version (Ghosh et al. 2011)."""
