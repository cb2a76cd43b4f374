"""Honest figures: held-out comparisons, calibration, and the goodness of a similarity."""
