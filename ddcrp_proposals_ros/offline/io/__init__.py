"""Readers and writers for the files that the commands take and produce."""
