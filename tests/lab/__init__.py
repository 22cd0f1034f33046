"""What only tests need of the lab."""
