"""What to ship: the settings of each device and model, ranked under limits."""

from farm.report.best.contests import Contest, contests_of
from farm.report.best.limits import Limit, read_limits
from farm.report.best.ranking import Choice, Ranking, choose
from farm.report.best.setting import Setting

__all__ = ["Choice", "Contest", "Limit", "Ranking", "Setting", "choose", "contests_of", "read_limits"]
