"""What plug-ins are built on: their protocols, their registry and some tools. `farm.plugin` exports it."""
