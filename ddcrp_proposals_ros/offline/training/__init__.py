"""Training of the presets' models on labelled frames."""
