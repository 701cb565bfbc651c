"""A larger shared-memory segment for Fast DDS. Does not import ROS.

The default segment has 512 kB, less than one 640x480 image. A message that does not fit is lost if it is best-effort,
and may wait 3 s for the next heartbeat if it is reliable.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Fast DDS 2 and 3
_DEFAULT_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # in the working directory
_SEGMENT_BYTES = 32 << 20
_SHARED_MEMORY_DIRECTORY = "/dev/shm"

# Fast DDS sends through the first shared-memory transport, and registers the profile's before the built-in ones.
# The network transport stays built in, so ROS can still replace it to confine traffic to this machine.
_PROFILE_TEMPLATE = """\
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>{segment_bytes}</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>"""


def format_fastdds_profile(segment_bytes: int = _SEGMENT_BYTES) -> str:
    """Return an XML profile that adds a shared-memory transport with a segment of `segment_bytes`."""
    return _PROFILE_TEMPLATE.format(segment_bytes=segment_bytes)


def get_profile_variable() -> str:
    """Return the variable that names a profile in this ROS distribution. From Kilted on, the old one logs a warning."""
    return PROFILE_VARIABLES[0 if os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy") else 1]


@contextlib.contextmanager
def enlarge_shared_memory(segment_bytes: int = _SEGMENT_BYTES) -> Iterator[None]:
    """Apply the profile to this process. Create its first node inside the block."""
    with create_profile_environment(segment_bytes) as environment:
        os.environ.update(environment)
        try:
            yield
        finally:
            for name in environment:
                del os.environ[name]


@contextlib.contextmanager
def create_profile_environment(segment_bytes: int = _SEGMENT_BYTES) -> Iterator[dict[str, str]]:
    """Yield environment variables that name a temporary profile, or none if the user has configured Fast DDS."""
    has_user_profile = any(map(os.environ.get, (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    has_user_profile |= any(map(os.path.exists, _DEFAULT_PROFILE_FILES))
    if has_user_profile or not os.access(_SHARED_MEMORY_DIRECTORY, os.W_OK):
        yield {}
        return
    free_bytes = shutil.disk_usage(_SHARED_MEMORY_DIRECTORY).free  # a container may have only 64 MB
    with tempfile.NamedTemporaryFile("w", suffix=".xml", dir=_SHARED_MEMORY_DIRECTORY) as file:
        print(format_fastdds_profile(min(segment_bytes, free_bytes // 4)), file=file, flush=True)
        yield {get_profile_variable(): file.name}
