"""`spacy-uq predict`."""

from contextlib import closing
from typing import Annotated

from typing_extensions import Unpack

from ..files.progress import progress
from ..files.read.served import with_marks
from ..files.reader import Reader, Reading
from ..files.rows import counted, log
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..integrations.pool import Pool
from ..pipeline.sources.protocol import filed_under
from ..pipeline.storage.loading import open_pipeline
from .shell import flags
from .shell.declaration import Flag, command


@command(example="spacy-uq predict model new.csv -o routed.csv")
def predict(
    model: flags.Model,
    data: flags.Input,
    output: flags.Results = None,
    *,
    explain: Annotated[
        bool,
        Flag(
            "Explain each answer, with its threshold, the next best answers and similar training "
            "rows."
        ),
    ] = False,
    ray: flags.Ray = False,
    address: flags.Address = None,
    workers: flags.WorkerCount = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write a result for each text, in order and in constant memory. Returns how many.

    `output`'s suffix picks JSON lines, JSON, CSV, TSV, Excel or Parquet. With none, lines go to
    standard output. With `ray`, `workers` at `address` do the work, and each result has an `id`.
    `component` is the one whose label and confidence come first, if there are several.
    With `explain`, each result has an `explanation`, which is what `spacy_uq.explain` returns.
    """
    pool = Pool(ray, address, workers, gpu)
    form_of(output)
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, pool.own_gpu, component)
    rows = progress(Reader(data, reading), "Predicting")
    leading = component and filed_under(nlp, component)
    with closing(pool.score(nlp, rows, leading, explain)) as scored:
        records = (
            pool.identified(row, with_marks(number, result) | {"input": row.other})
            for number, (row, result) in enumerate(scored, start=1)
        )
        count = write_records(records, target)
    log.info(f"Wrote {counted(count, 'result')}{f' to {output}' if output else ''}.")
    return count
