"""What `align`, `evaluate` and `view` write: checked before the work starts, delivered after it."""

import json
import os
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from regot.cli import options
from regot.cli.console import log, progress
from regot.errors import RegotError

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud
    from regot.measure.inspection import Inspection
    from regot.result import Registration

SUFFIXES = {"--report": (".html", ".htm"), "--screenshot": (".png",)}
LABEL = 12  # The width of the summary's first column.


@dataclass(frozen=True, kw_only=True)
class Outputs:
    cloud: options.Output = None
    residuals: options.Residuals = False
    save_transform: options.SaveTransform = None
    as_json: options.Json = False
    report: options.Report = None
    screenshot: options.Screenshot = None
    view: options.View = False
    _inputs: list[Path | str] = field(default_factory=list, init=False)  # As `check` saw them.

    @property
    def need_whole(self) -> tuple[bool, bool]:
        """Whether every point of the source, and of the target, has to be in memory."""
        from regot.io import IN_PARTS

        shown = bool(self.residuals or self.report or self.screenshot or self.view)
        return shown or bool(self.cloud and self.cloud.suffix.lower() not in IN_PARTS), shown

    def check(self, inputs: Iterable[Path | str | None]) -> None:
        """Refuse what could not be delivered, or would destroy an input or another output."""
        from regot import io

        if self.cloud is not None:
            io.check_writable(self.cloud)
        elif self.residuals:
            raise RegotError("--residuals: adds a field to the moved cloud; name that with -o")
        self._inputs.extend(path for path in inputs if path and os.path.exists(path))
        taken = [(path, "is an input") for path in self._inputs]
        taken += [(self.cloud, "is named by -o")] if self.cloud else []
        named = {"--save-transform": self.save_transform, "--report": self.report}
        for option, path in (named | {"--screenshot": self.screenshot}).items():
            if path is None:
                continue
            for other, role in taken:
                if same_file(path, other):
                    raise RegotError(f"{path}: {role}; give {option} a file of its own")
            if option in SUFFIXES and path.suffix.lower() not in SUFFIXES[option]:
                raise RegotError(f"{path}: {option} writes {SUFFIXES[option][0]}; end its name so")
            io.check_destination(path)
            taken.append((path, f"is named by {option}"))
        if self.view:
            from regot.visual.viewer import check_display

            check_display()

    def write(
        self,
        source: "Cloud",
        target: "Cloud",
        result: "Registration",
        inspection: "Inspection | None" = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the files. The cloud comes last: it may replace an input, for good."""
        from regot import distances, io
        from regot.measure.fields import with_measure
        from regot.measure.sample import write_aligned

        log.info("Measuring the fit")
        # Works out the lazy figures while progress shows.
        result.to_dict() if self.as_json else self._summary(result, inspection)
        if self.save_transform is not None:
            io.write_transform(self.save_transform, result.transform)
        if self.report is not None:
            from regot.visual.report import write_report

            log.info("Writing %s", self.report)
            write_report(
                self.report,
                source,
                target,
                result,
                deviations=inspection or False,
                settings=settings,
            )
        if self.screenshot is not None:
            from regot.visual.screenshot import write_screenshot

            log.info("Writing %s", self.screenshot)
            write_screenshot(self.screenshot, source, target, result, inspection)
        if self._spares_input(result):
            log.warning(
                "%s: is an input, which a pose that is not ok does not replace; give -o a new name",
                self.cloud,
            )
        elif self.cloud is not None:
            log.info("Writing %s", self.cloud)
            if self.residuals:
                residuals = distances(source, target, result.transform)
                source = with_measure(source, "residual", residuals)
            if inspection is not None:
                source = with_measure(source, "deviation", inspection.deviations.signed)
            write_aligned(self.cloud, source, result.transform, target)

    def _spares_input(self, result: "Registration") -> bool:
        if self.cloud is None or result.verdict == "ok":
            return False
        return any(same_file(self.cloud, path) for path in self._inputs)

    def conclude(
        self,
        source: "Cloud",
        target: "Cloud",
        result: "Registration",
        inspection: "Inspection | None" = None,
    ) -> None:
        """Print the result, show it if asked to, and exit as its verdict and any tolerance say."""
        if self.as_json:
            measured = {} if inspection is None else {"deviations": inspection.to_dict()}
            typer.echo(json.dumps(result.to_dict() | measured))
        else:
            typer.echo(self._summary(result, inspection))
        if self.view:
            from regot.visual.viewer import view

            with progress():
                view(source, target, result)
        if result.verdict != "ok":
            raise typer.Exit(options.UNTRUSTED)
        passes = inspection is None or inspection.outcome in (None, "pass")
        raise typer.Exit(0 if passes else options.OUT_OF_TOLERANCE)

    def _summary(self, result: "Registration", inspection: "Inspection | None") -> str:
        from regot.visual import summary

        rows = [(str(result.verdict), textwrap.fill(result.reason, 100 - LABEL))]
        rows += [*summary.pose_facts(result), *summary.fit_facts(result)]
        rows.append(("transform", summary.matrix_text(result.transform)))
        if result.alternative is not None:
            rows.append(("rival", summary.matrix_text(result.alternative)))
        if inspection is not None:
            rows += summary.deviation_facts(inspection, result.unit)
            if spots := summary.spot_texts(inspection, result.unit):
                rows.append(("worst", "\n".join(map(" at ".join, spots))))
            if inspection.outcome:
                words = textwrap.fill(summary.outcome_text(inspection, result.unit), 100 - LABEL)
                rows.append((inspection.outcome.upper(), words))
        cloud = None if self._spares_input(result) else self.cloud
        files = cloud, self.save_transform, self.screenshot, self.report
        rows += [("wrote", typer.format_filename(path)) for path in files if path]
        indent = "\n".ljust(LABEL + 1)
        return "\n".join(label.ljust(LABEL) + indent.join(text.split("\n")) for label, text in rows)


def same_file(one: Path | str, other: Path | str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)
