"""A treatment plan on other days: its structures, the rules among them, and its dose."""
