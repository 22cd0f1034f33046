"""One attempt. `attempt.py` tells it in order, and each other module is one of its stages."""
