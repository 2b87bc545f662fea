# SHIM
from earmark.workspace.schemas.runs import DetectionShard as ScanShard  # noqa
from earmark.workspace.schemas.runs import ScoredClip as Scan  # noqa
from earmark.workspace.schemas.runs import Detection  # noqa
