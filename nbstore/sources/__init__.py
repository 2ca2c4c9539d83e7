"""Turn whatever holds mail or labelled text into a stream of messages."""

from nbstore.sources.columns import Columns
from nbstore.sources.reader import Folder, mail_or_text, read, survey

__all__ = ["Columns", "Folder", "mail_or_text", "read", "survey"]
