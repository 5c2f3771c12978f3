"""From users' tables of raw ids to checked arrays of positions."""
