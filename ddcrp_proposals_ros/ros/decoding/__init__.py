"""Conversion of a camera's messages to the arguments of `Proposer.propose`."""
