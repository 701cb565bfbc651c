# The method as published. proposals.yaml lists its constants.
/**:
  ros__parameters:
    preset: paper
    # ranking: plain   # the paper's ablations: rank by shape alone,
    # suppress: false  # or disable non-maximum suppression
