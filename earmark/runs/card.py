# SHIM
from earmark.runs.saved_model import ENCODER  # noqa
from earmark.runs.saved_model import FILES  # noqa
from earmark.runs.saved_model import ModelConfig as Card  # noqa
from earmark.runs.saved_model import copy  # noqa
from earmark.runs.saved_model import is_complete as is_whole  # noqa
from earmark.runs.saved_model import load_model  # noqa
from earmark.runs.saved_model import read  # noqa
from earmark.runs.saved_model import shape_for  # noqa
from earmark.runs.saved_model import write  # noqa
from earmark.runs.saved_model import SOURCE  # noqa
from earmark.runs.saved_model import new_model  # noqa
