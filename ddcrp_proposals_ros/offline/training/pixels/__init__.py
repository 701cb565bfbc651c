"""Training of the pixel network, which requires PyTorch."""
