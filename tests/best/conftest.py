from tests.comparing.conftest import farm, home, pairs

__all__ = ["farm", "home", "pairs"]
