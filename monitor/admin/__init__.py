"""What an operator does to txmon's state, for the commands and the API alike."""
