"""Kancil's Gymnasium environments. `import kancil` registers them."""
