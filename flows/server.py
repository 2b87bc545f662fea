# SHIM
from earmark.orchestration.server import TEMPORARY_SETTINGS as TEMPORARY  # noqa
from earmark.orchestration.server import configure  # noqa
from earmark.orchestration.server import connected  # noqa
from earmark.orchestration.server import serving  # noqa
from earmark.orchestration.server import user_api_url as users_api  # noqa
