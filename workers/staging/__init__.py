"""Brings artifacts to a device, once each. Under farm's folder there:

artifacts/DIGEST/tree/    an artifact's files
artifacts/DIGEST/used     touched whenever it is asked for
artifacts/DIGEST/checked  the size and times of each file when it was known to have its hash
incoming/HOST/            copies under way
residents/KEY/            the digest of a `device:` path, and links to it that have safe names
"""

from workers.staging.device_paths import list_on_device
from workers.staging.shell import Staged
from workers.staging.stager import Stager

__all__ = ["Staged", "Stager", "list_on_device"]
