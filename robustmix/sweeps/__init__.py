"""Sweeps: curves, the plan, playing it to models, writing it as files, and phone pairs."""
