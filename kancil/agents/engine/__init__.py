"""What every learning rule runs on: the loop, its two worlds, exploration and estimates."""
