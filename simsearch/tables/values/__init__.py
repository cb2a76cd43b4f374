"""Cells as people write them: numbers, dates, lists and ids."""
