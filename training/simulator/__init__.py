"""Simulated recordings with known truth: sampling, motion, receivers and faults, each drawn independently."""
