"""From a user's file to a log of interactions."""
