"""Edits of a recording. The command line imports `edits` and `span`, so this file imports nothing."""
