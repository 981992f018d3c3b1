"""What can be known of an environment: its contract, a true copy, legal actions, its model."""
