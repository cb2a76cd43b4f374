"""Every accuracy in docs/performance.md, from the sets in SIMSEARCH_DATA, through the public Python API.

python benchmarks/quality.py [GROUP or CASE ...]          on the test files
python benchmarks/quality.py --quick --splits 5 --save before.json
python benchmarks/quality.py --quick --splits 5 --against before.json

Tune on --quick alone. It reads no test file, but trains on at most 1,500 of a set's training rows and tests on others.
Its figures are lower than the published ones, and are for comparing two versions of the code on the same splits.
A matching set with no training part gives samples of a fixed half of its entities, so the other half stays unseen.
A set with only test judgements is skipped. The group `models` is slow, and --quick runs it only if it is named.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import quality_jobs as jobs
from common import data_folder
from real_data import TABLES, Data, Skipped

from simsearch import SimsearchError, SimsearchWarning

MINILM = "Xenova/all-MiniLM-L6-v2"
RELATIVE = ("rmse", "mae")  # in the label's units, so only their relative changes can be averaged over sets


def case(job, **options):
    return lambda data: job(data, **options)


# A case is named for its set, and a colon adds the variant.
GROUPS = {
    "tables": dict.fromkeys(TABLES, jobs.classes),
    "transfer": {
        "letter:new-classes": jobs.new_classes,
        "usps:new-classes": jobs.new_classes,
        "letter:coarse": case(jobs.coarse_labels, groups=2),
        "banking77:coarse": case(jobs.coarse_labels, groups=5),
    },
    "text": dict.fromkeys(("banking77", "clinc150"), jobs.classes),
    "answers": {
        "nlupp-banking": case(jobs.tags, types={"label": "tokens"}),
        "cahousing": jobs.quantity,
        "cahousing:empty": case(jobs.empty_column, task="regress"),
        "adult:empty": case(jobs.empty_column, task="classify"),
        "banking77:audit": jobs.audit,
        "letter:report": jobs.own_report,
        "satellite:landmark": case(jobs.classes, learner="landmark"),
    },
    "fit": {
        "splice": case(jobs.predictor, task="classify", similarity="edit"),
        "cora": case(jobs.predictor, task="classify", similarity="overlap"),
        "letter:svm": case(jobs.predictor, task="classify", method="svm", similarity="rbf"),
        "abalone": case(jobs.predictor, task="regress"),
        "cahousing:fit": case(jobs.predictor, task="regress"),
        "wine-red": case(jobs.predictor, task="ordinal"),
        "wine-white": case(jobs.predictor, task="ordinal"),
        "mq2008": case(jobs.predictor, task="rank", group="qid"),
    },
    "matching": {
        "abt-buy": jobs.first_hit,
        "amazon-google": jobs.verdicts,
        "dblp-acm": jobs.verdicts,
        "chicago": jobs.dedupe,
        "chicago:pairs": case(jobs.dedupe, pairs="pairs-50"),
        "chicago:suggested": case(jobs.dedupe, rounds=5),
        "citations": jobs.dedupe,
        "musicbrainz": jobs.dedupe,
        "patstat": jobs.dedupe,
        "patstat:suggested": case(jobs.dedupe, rounds=5),
        "fodors-zagat": jobs.link,
        "abt-buy:tables": jobs.link,
        "abt-buy:suggested": case(jobs.link, rounds=5),
        "amazon-google-tables": jobs.link,
        "dblp-acm-tables": jobs.link,
    },
    "search": {
        "cranfield": jobs.retrieval,
        "cranfield:judged": case(jobs.retrieval, judged=True),
        "scifact": jobs.retrieval,
        "scifact:judged": case(jobs.retrieval, judged=True),
        "xquad-de": jobs.retrieval,
        "xquad-zh": jobs.retrieval,
        "abt-buy:names": jobs.own_name,
        "retail": jobs.baskets,
    },
    "models": {
        "banking77:minilm": case(jobs.classes, text_model=MINILM),
        "banking77:10-shot": case(jobs.classes, train="train-10shot", text_model=MINILM),
        "clinc150:minilm": case(jobs.classes, text_model=MINILM),
        "clinc150:abstain": case(jobs.abstention, text_model=MINILM),
        "cranfield:minilm": case(jobs.retrieval, judged=True, text_model=MINILM),
        "grocery": jobs.pictures,
    },
}


def choose(names, quick):
    """The cases that some names of groups and cases stand for."""
    cases = {name: job for group in GROUPS.values() for name, job in group.items()}
    chosen = {}
    for name in names or [group for group in GROUPS if not (quick and group == "models")]:
        if name in GROUPS:
            chosen |= GROUPS[name]
        elif name in cases:
            chosen[name] = cases[name]
        else:
            raise SystemExit(f"{name} is none of the groups ({', '.join(GROUPS)}) or cases ({', '.join(cases)}).")
    return chosen


def measure(job, folder, splits):
    """Each figure's value on each split. The split None is the published one."""
    if not folder.is_dir():
        raise Skipped(f"{folder} is missing")
    figures = defaultdict(list)
    for split in splits:
        with tempfile.TemporaryDirectory() as scratch:
            for name, value in job(Data(folder, Path(scratch), split)).items():
                figures[name].append(float(value))
    return dict(figures)


def change(figure, before, after):
    """(the mean change, its standard error or NaN), paired over the splits that both runs have."""
    unit = statistics.fmean(before[: len(after)]) if figure in RELATIVE else 1
    changes = [(new - old) / unit for old, new in zip(before, after, strict=False)]
    error = statistics.stdev(changes) / math.sqrt(len(changes)) if len(changes) > 1 else math.nan
    return statistics.fmean(changes), error


def describe(figure, mean, error):
    form = ".2%" if figure in RELATIVE else ".4f"
    return f"{mean:+{form}}" + ("" if math.isnan(error) else f" ±{error:{form}}")


def run(cases, folder, splits, before):
    """Prints each case as it ends, beside its figures in `before`. Returns the figures of those that ran."""
    results = {}
    changes = defaultdict(list)
    print(f"{'case':22}{'seconds':>8}  {'figure':18}{'value':>9}", "  change ± standard error" if before else "")
    for name, job in cases.items():
        start = time.perf_counter()
        try:
            results[name] = measure(job, folder / name.partition(":")[0], splits)
        except (Skipped, SimsearchError) as reason:
            print(f"{name:22}{'skipped' if isinstance(reason, Skipped) else 'refused':>8}  {reason}", flush=True)
            continue
        seconds = time.perf_counter() - start
        for figure, values in results[name].items():
            line = f"{name:22}{seconds:8.0f}  {figure:18}{statistics.fmean(values):9.5g}"
            if figure in before.get(name, {}):
                changes[figure].append(change(figure, before[name][figure], values))
                line += f"   {describe(figure, *changes[figure][-1])}"
            print(line, flush=True)
    for figure, by_case in changes.items():
        means, errors = zip(*by_case, strict=True)
        mean = describe(figure, statistics.fmean(means), math.hypot(*errors) / len(errors))
        print(f"{f'mean of {len(means)}':32}{figure:30}{mean}")
    return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"cases, or the groups {', '.join(GROUPS)}")
    parser.add_argument("--quick", action="store_true", help="use splits of the training rows")
    parser.add_argument("--splits", type=int, default=1, metavar="N", help="how many, under --quick")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the figures as JSON")
    parser.add_argument("--against", type=Path, metavar="FILE", help="show the change from saved figures")
    options = parser.parse_args(arguments)
    if options.splits < 1 or (options.splits > 1 and not options.quick):
        parser.error("--splits takes a positive number, and needs --quick")
    before = {}
    if options.against:
        saved = json.loads(options.against.read_text())
        if saved["quick"] != options.quick:
            parser.error(f"{options.against} was saved {'with' if saved['quick'] else 'without'} --quick")
        before = saved["cases"]

    splits = range(options.splits) if options.quick else [None]
    results = run(choose(options.names, options.quick), data_folder(), splits, before)
    if options.save:
        options.save.write_text(json.dumps({"quick": options.quick, "cases": results}, indent=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore", SimsearchWarning)
    main()
