"""Conversion of `Proposals` to the messages of the output topics."""
