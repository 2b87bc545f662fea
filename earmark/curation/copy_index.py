# SHIM
from earmark.curation.dedup import BYTES_PER_S  # noqa
from earmark.curation.dedup import add_to_index as add  # noqa
from earmark.curation.dedup import unindexed as missing  # noqa
from earmark.curation.dedup import unstored_duplicates as unstored_copies  # noqa
