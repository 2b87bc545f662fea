"""The annotation UI: raters listen to a span of audio, and vote on whether it has a label."""
