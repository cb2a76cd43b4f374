"""Nearest vectors, through FAISS. Results are (closeness, positions), best first, with ties in row order."""
