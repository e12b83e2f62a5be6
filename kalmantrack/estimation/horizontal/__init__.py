"""The adaptive model of position. Start at `model`."""
