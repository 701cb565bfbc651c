"""The learned model: a U-Net, and MLPs on hand-crafted region features."""
