"""The job, inventory and settings files: reading them, their variables, and editing them."""
