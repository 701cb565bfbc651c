"""The `default` and `accurate` presets: a ddCRP with learned boundary probabilities and scores."""
