"""The HTML report, the tables and figures of studies, and text formats for tables."""
