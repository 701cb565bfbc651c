"""The MLPs' input features, computed from a region graph. Their order is part of the model file format."""
