"""Plugins: their hooks, how they are found, and their settings."""
