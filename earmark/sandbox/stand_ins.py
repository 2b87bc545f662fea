# SHIM
from earmark.sandbox.synthetic_datasets import clean_clips_only as without_a_list  # noqa
from earmark.sandbox.synthetic_datasets import serve_study_datasets as staged  # noqa
from earmark.sandbox.synthetic_datasets import study_design as design  # noqa
