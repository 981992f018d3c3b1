"""An office's table of applicants: reading it, recommending, and the report."""
