# SHIM
from earmark.studies.design import require_audio  # noqa
from earmark.studies.design import validate as vet  # noqa
