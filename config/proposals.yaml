# Every parameter of the node, at its default. Copy this file, edit the copy, and give it to a launch file as
# params_file:=FILE or to a command as --params-file FILE. `make generated` writes it.
#
# Those that depend on the preset are commented out, since a preset refuses the ones that it doesn't use.
/**:
  ros__parameters:
    # The model. It also selects the other defaults. One of default, paper, accurate. Fixed while active.
    preset: default

    # A model from `ddcrp train`. Empty: the preset's model. Fixed while active.
    model_file: ''

    # For a model file of format 1 or 2: a Hugging Face name or a directory. Fixed while active.
    # backbone: facebook/dinov2-small  # accurate: facebook/dinov2-small

    # Maximum number of threads per frame. From 1 to 64. Fixed while active.
    threads: 2

    # Seed of the sampler. From 0 to 2147483647.
    seed: 0

    # Maximum number of proposals per frame. From 1 to 5000.
    max_proposals: 200

    # Minimum score of a proposal. From 0.0 to 1.0.
    min_score: 0.0

    # Minimum mask area, as a fraction of the image. From 0.0 to 1.0.
    # min_area: 0.0003  # default: 0.0003, paper: 0.001, accurate: 0.0003

    # Maximum mask area, as a fraction of the image. From 0.0 to 1.0.
    # max_area: 0.5  # default: 0.5, paper: 0.1, accurate: 0.5

    # Minimum depth of the 3D box's centre, in metres. Needs depth. From 0.0 to 100.0.
    min_depth: 0.0

    # Maximum depth of the 3D box's centre, in metres; 0: no limit. Needs depth. From 0.0 to 100.0.
    max_depth: 0.0

    # Minimum longest side of the 3D box, in metres. Needs depth. From 0.0 to 100.0.
    min_size: 0.0

    # Maximum longest side of the 3D box, in metres; 0: no limit. Needs depth. From 0.0 to 100.0.
    max_size: 0.0

    # Left edge of the region of interest, as a fraction of the width. From 0.0 to 1.0.
    region_left: 0.0

    # Top edge of the region of interest, as a fraction of the height. From 0.0 to 1.0.
    region_top: 0.0

    # Right edge of the region of interest. From 0.0 to 1.0.
    region_right: 1.0

    # Bottom edge of the region of interest. From 0.0 to 1.0.
    region_bottom: 1.0

    # Apply non-maximum suppression.
    suppress: true

    # Mask IoU threshold of non-maximum suppression. From 0.0 to 1.0.
    # suppression_iou: 0.6  # default: 0.6, paper: 0.5, accurate: 0.6

    # Minimum score of an entry in `objects`. From 0.0 to 1.0.
    # object_score: 0.3  # default: 0.3, paper: 0.0, accurate: 0.3

    # Larger frames are downscaled to this many pixels. Results stay in input pixels. From 1024 to 37748736.
    working_pixels: 307200

    # The pixel network's input area. Time is about linear in it. From 1024 to 3145728.
    # network_pixels: 196608  # default: 196608, accurate: 442368

    # Network runs: every second is mirrored, and each pair halves the area. From 1 to 8.
    # network_views: 1  # default: 1, accurate: 4

    # Approximate number of superpixels. Clutter raises it. From 1 to 30000.
    # superpixels: 900  # default: 900, paper: 1000, accurate: 1400

    # SLIC's weight of position against colour. SLIC serves `paper`, and model formats 1 and 2. From 0.1 to 1000.0.
    # compactness: 7.0  # default: 7.0, paper: 45.0, accurate: 7.0

    # Sigma in pixels of the blur before SLIC. From 0.0 to 10.0.
    # blur: 0.7  # default: 0.7, paper: 0.0, accurate: 0.7

    # Refine SLIC's boundaries on the unblurred image.
    # snap: false  # default: false, accurate: true

    # SLIC implementation. scikit-image's is the slow reference. One of numba, skimage.
    slic: numba

    # Log of the prior weight of a self-link. From -50.0 to 50.0.
    # log_alpha: -3.0  # default: -3.0, paper: 0.0, accurate: -3.0

    # Independent Markov chains. From 1 to 1000.
    # chains: 2  # default: 2, paper: 1, accurate: 4

    # Sweeps discarded at the start of a chain or scale. From 0 to 100000.
    # burn_in: 0  # default: 0, paper: 50, accurate: 0

    # Sweeps kept from each chain. From 1 to 10000.
    # samples: 50  # paper: 50

    # Branches of each chain, forked after the finest scales. From 1 to 100.
    # branches: 3  # default: 3, accurate: 3

    # Samples per branch, from fine to coarse. From 2 to 100.
    # scales: 8  # default: 8, accurate: 9

    # Bias added to the merge logits at the finest scale. From -20.0 to 20.0.
    # first_bias: -2.7  # default: -2.7, accurate: -2.7

    # Bias added to the merge logits at the coarsest scale. From -20.0 to 20.0.
    # last_bias: 2.2  # default: 2.2, accurate: 2.2

    # Added to `first_bias` for frames with depth. From -20.0 to 20.0.
    # depth_bias: -0.7  # default: -0.7, accurate: -0.7

    # Inverse temperature: higher values follow the merge logits more closely. From 0.0 to 20.0.
    # beta: 2.5  # default: 2.5, accurate: 2.5

    # Decay of the link prior, exp(-d / a). From 0.002 to 1000.0.
    # a: 0.05  # paper: 0.05

    # Bins in each of the three histograms. From 1 to 256.
    # histogram_bins: 16  # paper: 16

    # Weight of intensity in the distance d. From 0.0 to 1.0.
    # intensity_weight: 0.3333333333333333  # paper: 0.3333333333333333

    # Weight of red-green contrast in d. From 0.0 to 1.0.
    # red_green_weight: 0.3333333333333333  # paper: 0.3333333333333333

    # Weight of blue-yellow contrast in d. From 0.0 to 1.0.
    # blue_yellow_weight: 0.3333333333333333  # paper: 0.3333333333333333

    # Prior mean of each channel, on 0 to 255. From 0.0 to 255.0.
    # m0: 1.0  # paper: 1.0

    # Strength of the prior mean. From 1e-06 to 1000000.0.
    # kappa0: 0.1  # paper: 0.1

    # Prior scatter matrix, as a multiple of the identity. From 0.001 to 1000000.0.
    # s0: 10.0  # paper: 10.0

    # Degrees of freedom of the prior scatter. From 2.001 to 1000000.0.
    # nu0: 5.0  # paper: 5.0

    # Rank by P(o) s(o), or by s(o) alone. One of weighted, plain.
    # ranking: weighted  # paper: weighted

    # Configure and activate without a lifecycle manager. Fixed while active.
    autostart: true

    # Transport of the colour image. One of raw, compressed, zstd. Fixed while active.
    image_transport: raw

    # Subscribe to registered depth and camera_info, and publish the 3D topics. Fixed while active.
    use_depth: false

    # Transport of the depth image. One of raw, compressedDepth, compressed, zstd. Fixed while active.
    depth_image_transport: raw

    # Whether the image is raw (K and D apply) or rectified (P applies). auto: rectified if its topic has 'rect'. One of
    # auto, raw, rectified. Fixed while active.
    image_geometry: auto

    # Frame of ~/objects_3d, ~/support_plane and ~/markers. Empty: the image's frame.
    target_frame: ''

    # A static, z-up frame such as odom or map. Enables the scene map and gives gravity. Needs depth.
    fixed_frame: ''

    # Maximum difference between colour and depth stamps, in seconds. From 0.0 to 10.0.
    sync_tolerance: 0.02

    # Maximum processing rate in Hz; 0: no limit. From 0.0 to 1000.0.
    max_rate: 0.0

    # Process frames continuously. False: one frame per ~/trigger call. Fixed while active.
    continuous: true

    # Timeout of a ~/trigger call, in seconds. From 0.01 to 3600.0.
    trigger_timeout: 5.0

    # Upper bound on the seconds from exposure to arrival, for ~/trigger. 0: use the stamps if they are on the node's
    # clock, otherwise assume 2 s. From 0.0 to 3600.0.
    camera_latency: 0.0

    # Id of the object on ~/mask; 0: the highest-scoring object, tracked until it is lost. From 0 to 65535.
    target_id: 0

    # Overlay style of ~/debug_image. One of objects, boxes, proposals, heat.
    debug_style: objects
