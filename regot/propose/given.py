"""The pose as given, taken for a rough start."""

from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal


class RoughlyGiven:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        return [Proposal([brief.given], 1, pair.wide, given=True)]
