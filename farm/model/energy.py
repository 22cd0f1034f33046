"""What an attempt records of a device's power."""

from farm.model.values import Frozen


class EnergyRecord(Frozen):
    pass
