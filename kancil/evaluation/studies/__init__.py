"""Many runs at once: comparisons and sweeps that survive a crash and spread over machines."""
