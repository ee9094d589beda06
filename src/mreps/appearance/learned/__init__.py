"""The learned image match: its features, its training examples and its look at a scan."""
