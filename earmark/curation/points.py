# SHIM
from earmark.curation.embeddings import weighted_mean_pool as as_one  # noqa
