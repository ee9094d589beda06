"""An image match that is learned from a few drawn sections of the scan itself."""
