"""Turn whatever holds mail or labelled text into a stream of messages."""

from nbstore.sources.columns import Columns
from nbstore.sources.reader import Folder, read, survey

__all__ = ["Columns", "Folder", "read", "survey"]
