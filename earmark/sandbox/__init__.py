"""A mock video site on loopback, with known ground truth, for demos, studies and tests."""
