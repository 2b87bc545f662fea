"""Training, evaluating and comparing runs, and detecting sound events with them."""
