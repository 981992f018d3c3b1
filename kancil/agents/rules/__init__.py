"""The learning rules, each to be read beside Sutton and Barto."""
