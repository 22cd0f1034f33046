"""Hand-made logs: cutting them into blocks that an engine can read, and storing those as a run."""

from farm.importing.parsing import ImportedBlock, Unread, quantization_named_by, read_log

__all__ = ["ImportedBlock", "Unread", "quantization_named_by", "read_log"]
