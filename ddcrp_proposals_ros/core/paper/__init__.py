"""The `paper` preset: the model of Lauri and Frintrop (2017), as published."""
