"""The listening site: people hear a span of audio, and say whether its label is right."""
