# SHIM
from earmark.datasets.catalog import LABELLED_BY_QUERY  # noqa
from earmark.datasets.catalog import SIMULATED  # noqa
from earmark.datasets.catalog import provenance_marks as marks_of  # noqa
