"""Looking after a workspace: its state, what is left to retry, its health and its disk."""
