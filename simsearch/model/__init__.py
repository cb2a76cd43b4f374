"""What a collection stores of its training, and serves from. Nothing here trains."""
