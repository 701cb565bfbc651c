"""Oversegmentation of a frame into connected superpixels, and their adjacency graph."""
