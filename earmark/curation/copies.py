# SHIM
from earmark.curation.dedup import duplicates_in as copies_in  # noqa
