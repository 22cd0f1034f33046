"""Tests of the stand-in engines, and a way to run their steps."""
