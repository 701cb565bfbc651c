"""Offline processing: files, bags, datasets, generated scenes, evaluation and training."""
