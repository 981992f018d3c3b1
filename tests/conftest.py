import os

# An index out of range in compiled code reads garbage unless this is set before numba loads.
os.environ["NUMBA_BOUNDSCHECK"] = "1"

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
