"""2D tracking: persistent ids for the objects of consecutive frames."""

from .tracker import Tracker

__all__ = ["Tracker"]
