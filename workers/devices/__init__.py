"""Devices as a worker knows them: connections, probing, health and discovery."""
