# A robot whose CPU also runs other work, such as navigation.
/**:
  ros__parameters:
    threads: 1         # limits every thread pool: the package's, OpenCV's and BLAS's
    max_rate: 5.0      # Hz; the newest frame is always used
    max_proposals: 50  # smaller messages, which are faster to serialise
