"""This module runs the many inputs of `count`, `describe` and `watch`, of which some may fail."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from headcount.cli.terminal import despite_failure
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.progress import progress
from headcount.core.sources import Address, Source

if TYPE_CHECKING:
    from headcount.jobs.running import Job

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
    """Holds the options that say where a command's files are run, and where its CSV goes."""

    out: Path | None
    resume: bool
    jobs: int
    scheduler: str | None

    def run(
        self,
        job: "Job[Any]",
        inputs: Sequence[Source],
        *,
        also_read: Sequence[Path | None],
        show: Callable[[Any], None],
    ) -> None:
        """Runs a job on every input, and gives each record to `show` and to the CSV.

        An input that fails is reported, the others go on, and the exit status is then 1.
        `also_read` lists further files, such as the model, that the CSV must not overwrite.
        """
        self._check(inputs)
        failed: list[Source] = []
        sources = [s for i in inputs for s in despite_failure(i, _sources(job, i), failed)]
        output = None
        if self.out:
            from headcount.jobs.csv_output import CsvOutput
            from headcount.jobs.outputs import check_output

            check_output(
                self.out, "table", inputs=[p for p in (*sources, *also_read) if isinstance(p, Path)]
            )
            output = CsvOutput(self.out, job.columns, resume=self.resume, method=job.model.method)
            sources = list(output.unfinished(sources))
        finished, is_live = False, any(isinstance(source, Address) for source in sources)
        try:
            jobs, scheduler = (self.jobs, self.scheduler) if sources else (1, None)
            with closing(job.by_source(sources, jobs=jobs, scheduler=scheduler)) as results:
                shown = results if is_live else progress(results, "Working", total=len(sources))
                for source, records in shown:
                    for record in despite_failure(source, records, failed):
                        if output:
                            output.add(record)
                        show(record)
            finished = not failed
        except KeyboardInterrupt:
            finished = is_live  # its usual end
            raise
        finally:
            if output:
                output.finish(keep_older=not finished)
        if failed and output and output.replaces_a_file:
            raise HeadcountError(
                f"{self.out} was left as it was, because an input failed. "
                f"The other inputs' rows are in {self.out}.partial."
            )
        if failed:
            raise typer.Exit(1)

    def _check(self, inputs: Sequence[Source]) -> None:
        """Refuses options that do not go together, or do not suit these inputs."""
        from headcount.jobs.running import check_batch

        if self.resume and not self.out:
            raise UsageError("--resume carries on with a CSV file. Name it with --out.")
        if self.scheduler and self.jobs > 1:
            raise UsageError("Give --jobs or --scheduler, not both.")
        if self.scheduler and not find_spec("distributed"):
            raise HeadcountError(
                "--scheduler needs the cluster extra: pip install 'headcount[cluster]'"
            )
        is_batch = bool(len(inputs) > 1 or self.resume or self.scheduler)
        check_batch(inputs, jobs=self.jobs, is_batch=is_batch)


def _sources(job: "Job[Any]", given: Source) -> Iterator[Source]:
    """Yields an input's sources lazily, so that any error comes inside `despite_failure`."""
    yield from job.sources_in(given)
