"""The C target. The printer and the reader share only the names in `names`."""
