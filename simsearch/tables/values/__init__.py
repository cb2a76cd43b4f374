"""Parsers for single cells: numbers, dates, lists and ids."""
