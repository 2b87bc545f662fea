# SHIM
from earmark.workspace.schemas.datasets import LabelChange as LabelMove  # noqa
from earmark.workspace.schemas.datasets import ReferenceEvent as Event  # noqa
from earmark.workspace.schemas.datasets import DecodeInfo as Decoding  # noqa
from earmark.workspace.schemas.datasets import AudioSignature as Signature  # noqa
from earmark.workspace.schemas.datasets import SplitAssignment as AudioSplit  # noqa
from earmark.workspace.schemas.datasets import Split  # noqa
from earmark.workspace.schemas.datasets import SPLITS  # noqa
from earmark.workspace.schemas.datasets import Provenance  # noqa
from earmark.workspace.schemas.datasets import Clip  # noqa
from earmark.workspace.schemas.datasets import FileCheck  # noqa
