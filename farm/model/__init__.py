"""The vocabulary: frozen values that are stored, and passed between packages."""
