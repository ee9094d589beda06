"""From a verb's arguments to cases: listing, pairing, checking and reading them."""
