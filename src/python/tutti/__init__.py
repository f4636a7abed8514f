"""Tutti's expert routing and fused all-reduce, for PyTorch tensors. See docs/experts.md."""

from ._buffer import Buffer, EventOverlap, Handle
from ._communicator import Communicator
from ._library import Error

__all__ = ["Buffer", "Communicator", "Error", "EventOverlap", "Handle"]
