"""Watches the market's structure and the quality of its data."""
