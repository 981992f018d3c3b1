"""The small problems of Sutton and Barto, apart from the mazes."""
