"""From a list of sound names to a dataset and a sound tagger, using web video."""
