"""The annotation UI: annotators listen to a span of audio, and vote on whether it has a label."""
