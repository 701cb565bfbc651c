"""The ddCRP Gibbs sampler, and the extraction of segments from its samples."""
