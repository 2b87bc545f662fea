"""One frozen class per kind of stored row.

Times are seconds from the start of the item. Timestamps are UTC.
"""
