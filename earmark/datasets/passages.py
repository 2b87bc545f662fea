# SHIM
from earmark.datasets.overlap import FINGERPRINT_VERSION as METHOD  # noqa
from earmark.datasets.overlap import FingerprintSpan as Passage  # noqa
from earmark.datasets.overlap import FingerprintSpans as Passages  # noqa
from earmark.datasets.overlap import spans_of as among  # noqa
from earmark.datasets.overlap import duplicates_of as copies_of  # noqa
from earmark.datasets.overlap import span_ids_in as in_recordings  # noqa
from earmark.datasets.overlap import fingerprint_spans as passages  # noqa
