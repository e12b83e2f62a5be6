"""The learned noise model, shared by the horizontal and the vertical channel and by training."""
