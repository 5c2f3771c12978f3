"""Compiled loops. They see arrays of positions, never ids or frames."""
