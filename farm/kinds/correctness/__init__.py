"""Correctness."""
