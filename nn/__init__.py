"""Sound taggers, and the loops that train and run them on log-mel clips."""
