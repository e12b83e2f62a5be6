"""The adaptive model of elevation. Start at `model`."""
