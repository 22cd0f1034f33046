"""The operator matrix: how the cases of each operator and type ended on each device."""
