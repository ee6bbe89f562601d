"""What `count` and `describe` share: many inputs, of which some may fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from headcount.cli.terminal import despite_failure
from headcount.core.addresses import Address, Input
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable
from headcount.core.progress import track

if TYPE_CHECKING:
    from headcount.jobs.job import Job

EveryOption = Annotated[float, typer.Option(help="Seconds between a video's frames; 0 for all.")]
OutOption = Annotated[Path | None, typer.Option(help="Also write the results as CSV.")]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Carry on with an unfinished --out.")]
JobsOption = Annotated[
    int, typer.Option(min=1, max=256, help="Processes to share the files among.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the files among a Dask cluster.")
]


class Batch(NamedTuple):
    out: Path | None
    resume: bool
    jobs: int
    scheduler: str | None

    def run(
        self,
        job: "Job[Any]",
        inputs: Sequence[Input],
        *,
        model: Path | None,
        columns: Sequence[str],
        show: Callable[[Any], None],
    ) -> None:
        from headcount.jobs.sheet import Sheet

        self._check(inputs)
        failed: list[Input] = []
        sources = [s for i in inputs for s in despite_failure(i, _sources(job, i), failed)]
        sheet = None
        if self.out:
            check_writable(self.out, inputs=[p for p in (*sources, model) if isinstance(p, Path)])
            sheet = Sheet(self.out, columns, resume=self.resume, method=job.model.method)
            sources = list(sheet.left_to_do(sources))
        finished = False
        try:
            for source, records in track(
                self._results(job, sources), "Working", total=len(sources)
            ):
                for record in despite_failure(source, records, failed):
                    if sheet:
                        sheet.add(record)
                    show(record)
            finished = not failed
        except KeyboardInterrupt:
            finished = any(isinstance(source, Address) for source in sources)  # its usual end
            raise
        finally:
            if sheet:
                sheet.finish(keep_older=not finished)
        if failed and sheet and sheet.replaces_a_file:
            raise HeadcountError(
                f"{self.out} was left as it was, because an input failed. "
                f"The other inputs' rows are in {self.out}.partial."
            )
        if failed:
            raise typer.Exit(1)

    def _check(self, inputs: Sequence[Input]) -> None:
        if self.resume and not self.out:
            raise UsageError("--resume carries on with a CSV file. Name it with --out.")
        if self.scheduler and self.jobs > 1:
            raise UsageError("Give --jobs or --scheduler, not both.")
        if self.scheduler and not find_spec("distributed"):
            raise HeadcountError(
                "--scheduler needs the cluster extra: pip install 'headcount[cluster]'"
            )
        is_live = any(isinstance(each, Address) for each in inputs)
        if is_live and (len(inputs) > 1 or self.resume or self.jobs > 1 or self.scheduler):
            raise UsageError("A live source never ends, so it cannot be part of a batch.")

    def _results(
        self, job: "Job[Any]", sources: list[Input]
    ) -> Iterable[tuple[Input, Iterable[Any]]]:
        files = [source for source in sources if isinstance(source, Path)]
        if not files or (self.jobs == 1 and not self.scheduler):
            return ((source, job.records(source)) for source in sources)
        from headcount.jobs.batch import LocalWorkers, in_order

        if not self.scheduler:
            return in_order(LocalWorkers(job, self.jobs), files)
        from headcount.jobs.cluster import ClusterWorkers

        return in_order(ClusterWorkers(job, self.scheduler), files)


def _sources(job: "Job[Any]", given: Input) -> Iterator[Input]:
    """As a generator, so that an error comes while it is being read."""
    yield from job.sources_in(given)
