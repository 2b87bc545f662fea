# SHIM
from earmark.datasets.csv_cells import BadRow  # noqa
from earmark.datasets.csv_cells import Cells  # noqa
from earmark.datasets.csv_cells import required_cell as filled  # noqa
from earmark.datasets.csv_cells import escape_formula as guarded  # noqa
from earmark.datasets.csv_io import Columns  # noqa
from earmark.datasets.csv_io import iter_table as each_row  # noqa
from earmark.datasets.csv_io import read_table  # noqa
from earmark.datasets.csv_io import read_text  # noqa
from earmark.datasets.name_lists import LABEL_HEADERS  # noqa
from earmark.datasets.name_lists import read_names  # noqa
