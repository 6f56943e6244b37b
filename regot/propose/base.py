"""The protocol that every proposer follows. A proposer's own fields are its budget."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from regot.judge.contact import Contact
from regot.judge.overlap import Overlap
from regot.prepare.pair import ScanPair


class Leader(NamedTuple):
    """The best pose so far, for proposers that look for its rivals."""

    pose: np.ndarray
    contacts: tuple[Contact, Contact]
    overlap: Overlap
    twin: np.ndarray | None  # Another pose that fits nearly as well.
    telling: np.ndarray | None  # The rows of the source that tell the two apart.


class Brief(NamedTuple):
    """What a proposer may know besides the scans."""

    mirrors: bool = True  # Whether mirrored poses are wanted too, for comparison.
    leader: Leader | None = None


class Proposal(NamedTuple):
    poses: np.ndarray | Sequence[np.ndarray]  # The most promising first.
    trials: int  # How many new ones to try.
    reach: float  # How far off each may be, in judging voxels.
    apart: float | None = None  # One that is nearer than this to a known pose is not new.
    # Of each pose, its support over that of the proposer's best; `None` if it has no such measure.
    promise: np.ndarray | None = None
    opposite: bool = False  # Whether they show the leader's subject from its other side.

    @classmethod
    def of(
        cls, pair: ScanPair, poses: np.ndarray | Sequence[np.ndarray], trials: int, error: float
    ) -> "Proposal":
        """Of poses that are each about `error` off, in the working frame."""
        return cls(poses, trials, max(2.0, 1.5 * error / pair.voxel), 2 * error)


class Proposer(Protocol):
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]: ...
