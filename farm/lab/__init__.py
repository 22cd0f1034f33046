"""Virtual phones on the real adbd and a virtual Ascend server on the real sshd. See docs/lab.md."""

from farm.lab.errors import LabError, LabUnavailable
from farm.lab.handles import Phone, Server
from farm.lab.lab import Lab
from farm.lab.power import Power
from farm.lab.profiles import PROFILES, Profile
from farm.lab.thermal import Physics

__all__ = ["PROFILES", "Lab", "LabError", "LabUnavailable", "Phone", "Physics", "Power", "Profile", "Server"]
