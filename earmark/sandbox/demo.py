# SHIM
from earmark.sandbox.synthetic_datasets import demo_design as design  # noqa
from earmark.sandbox.synthetic_datasets import serve_demo as staged  # noqa
