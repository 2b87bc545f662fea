# SHIM
from earmark.sandbox.synthetic_datasets import import_list  # noqa
from earmark.sandbox.synthetic_datasets import name_suffix as suffix_for  # noqa
from earmark.sandbox.synthetic_datasets import serve_for_workspace as hosted  # noqa
