"""Extraction of the superpixel graph and its additive statistics from pixels."""
