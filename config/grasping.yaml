# An arm that stops before it looks: one RGB-D frame per ~/trigger call, limited to the workspace.
/**:
  ros__parameters:
    use_depth: true     # depth must be registered to colour
    continuous: false   # idle until ~/trigger is called
    max_depth: 1.5      # metres from the camera
    max_size: 0.5       # metres; excludes furniture
    # preset: accurate  # better masks at a lower rate
