# SHIM
from earmark.workspace.schemas.curation import LabelIssue as Finding  # noqa
from earmark.workspace.schemas.curation import LocalisedEvent as Sighting  # noqa
from earmark.workspace.schemas.curation import CleaningDecision as Decision  # noqa
from earmark.workspace.schemas.curation import FingerprintRow as Fingerprint  # noqa
from earmark.workspace.schemas.curation import Duplicate as Copy  # noqa
from earmark.workspace.schemas.curation import Audit  # noqa
from earmark.workspace.schemas.curation import FingerprintKey  # noqa
