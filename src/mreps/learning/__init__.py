"""Small networks, and how they read a scan."""
