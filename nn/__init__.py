"""Audio tagging models, with their training and inference. It needs no other part of earmark."""
