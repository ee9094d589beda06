"""Finding a prior's anatomy in a scan, and refusing a scan that it does not suit."""
