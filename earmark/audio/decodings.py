# SHIM
from earmark.audio.local_files import DecodingRows as Decodings  # noqa
