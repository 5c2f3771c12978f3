"""Fit and judge models on several splits, and report on them."""
