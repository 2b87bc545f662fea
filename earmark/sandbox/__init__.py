"""A small video site on loopback that knows what it put where, for practice and for tests."""
