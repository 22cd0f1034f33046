"""test-backend-ops: `steps` runs it, on the cases that `choice` picks, and `report` reads what it printed."""
