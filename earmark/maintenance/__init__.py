"""Maintenance of a workspace: health checks, garbage collection and deletion."""
