"""Train the noise model: `python -m training --help`."""
