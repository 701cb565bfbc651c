"""Sequential scans of bag files whose index is lost, as after a crash. rosbags refuses such files.

Each format's `scan_records(file)` yields every intact message and skips corrupt chunks.
"""
