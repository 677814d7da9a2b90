"""Sweeps, the phone-pair experiment, their stored results and the statistics drawn from them."""
