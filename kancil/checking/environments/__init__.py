"""Checking an environment: through its whole model, and by real play."""
