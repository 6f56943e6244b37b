"""The options of a survey or an inspection: what drives the fit, and what is measured after it."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

from regot.cli import options
from regot.cli.console import log

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud
    from regot.measure.inspection import Inspection
    from regot.result import Registration


@dataclass(frozen=True, kw_only=True)
class Survey:
    """Named as the keywords of `regot.batch`."""

    source_where: options.SourceWhere = None
    target_where: options.TargetWhere = None
    target_weights: options.TargetWeights = None
    lock: options.Lock = None
    deviations: options.Deviations = False
    tolerance: options.Tolerance = None

    def check(self) -> None:
        """Refuse a bad tolerance before the work starts."""
        from regot import arguments

        if self.tolerance is not None:
            arguments.number(self.tolerance, "--tolerance", below=inf)

    def needs_whole(self, already: tuple[bool, bool]) -> tuple[bool, bool]:
        """Whether every point of the source, and of the target, has to be in memory."""
        measured = self.deviations or self.tolerance is not None
        weighed = self.target_where is not None or self.target_weights is not None
        source = already[0] or measured or self.source_where is not None
        return source, already[1] or measured or weighed

    def added_to(
        self, keywords: dict[str, Any], source: "Cloud", target: "Cloud"
    ) -> dict[str, Any]:
        """The `keywords` of `align` or `evaluate`, with these options among them."""
        from regot.arguments import chosen

        return keywords | {
            "weights": chosen(keywords["weights"], self.source_where, source, "source"),
            "target_weights": chosen(self.target_weights, self.target_where, target, "target"),
            "lock": self.lock,
        }

    def inspect(
        self, source: "Cloud", target: "Cloud", result: "Registration"
    ) -> "Inspection | None":
        from regot.api import inspect

        if not self.deviations and self.tolerance is None:
            return None
        log.info("Measuring the deviations")
        return inspect(source, target, result, self.tolerance)
