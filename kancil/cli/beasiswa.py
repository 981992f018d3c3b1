from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kancil.cli import options
from kancil.cli.printing import print_table

if TYPE_CHECKING:
    from kancil.applicants import Recommendation

MOST_APPLICANTS, MOST_GROUPS = 10, 30


def beasiswa(
    history: Annotated[
        Path | None, Argument(help="Past applicants and their outcomes, as CSV or XLSX.")
    ] = None,
    applicants: Annotated[Path | None, Argument(help="The applicants to judge.")] = None,
    label: Annotated[str, Option(help="The history's column of outcomes.")] = "Beasiswa",
    features: Annotated[
        str | None, Option(help="Columns to learn from: IP,SKS.  [default: all suitable ones]")
    ] = None,
    positive: Annotated[str | None, Option(help="The good outcome, such as Ya.")] = None,
    categorical: Annotated[str | None, Option(help="Columns whose numbers are codes.")] = None,
    model: Annotated[str, Option(help="Any classifier in `kancil list`.")] = "naive-bayes",
    quota: Annotated[int | None, Option(help="Recommend this many, from the top.")] = None,
    groups: Annotated[
        list[str] | None,
        Option("--group", metavar="COLUMN", help="Report selection rates by it. May be repeated."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The result: .csv or .xlsx.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="An HTML report.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Recommend scholarship holders from past decisions.

    With no files, it runs on a synthetic cohort.
    """
    from kancil.applicants.outputs import check_outputs

    if history and applicants and not (out or report):
        raise ValueError("Say where the result goes: --out FILE, ending in .csv or .xlsx.")
    check_outputs(out, report, [path for path in (history, applicants) if path], overwrite)

    from kancil.applicants import recommend

    result = recommend(
        history,
        applicants,
        label=label,
        features=features,
        positive=positive,
        categorical=categorical or (),
        model=model,
        quota=quota,
        groups=groups or (),
    )
    result.save(out, report, overwrite)
    _print_data(result)
    _print_validation(result)
    print("", *result.summary, sep="\n")
    _print_groups(result)
    if not out:
        _print_first_rows(result)
    if out or report:
        print(f"\nWrote {' and '.join(str(path) for path in (out, report) if path)}")
    print("These are recommendations; people decide.")


def _print_data(result: "Recommendation") -> None:
    past = result.history
    print(
        f"History:    {len(past.outcomes):,} rows of {result.history_source}, "
        f"{past.outcomes.sum():,} with {past.label} = {past.positive}"
    )
    print(f"Applicants: {len(result.results):,} rows of {result.applicants.source}")
    print(f"Used:       {', '.join(past.features.columns.str.strip())}")
    for name, why in past.unused.items():
        print(f"Not used:   {name.strip()} ({why})")
    for note in result.notes:
        print(f"Note:       {note}")
    print()


def _print_validation(result: "Recommendation") -> None:
    if check := result.validation:
        print_table(
            [f"Cross-validated, {check.folds} folds", "Accuracy", "AUC"],
            [
                (result.model_name, f"{check.accuracy:.3f}", f"{check.auc:.3f}"),
                ("majority baseline", f"{check.baseline:.3f}", "0.500"),
            ],
        )
    print(result.verdict)


def _print_groups(result: "Recommendation") -> None:
    for name, rates in result.group_rates.items():
        shown = rates.nlargest(MOST_GROUPS, "rows") if len(rates) > MOST_GROUPS else rates
        lines = [
            (group, f"{rows:,}", f"{selected:,}", tied, f"{rate:.1%}", f"{low:.1%} to {high:.1%}")
            for group, rows, selected, tied, rate, low, high in shown.itertuples()
        ]
        print()
        print_table([name, "Applicants", "Recommended", "Tied", "Rate", "95% interval"], lines)
        if len(shown) < len(rates):
            print(f"These are the {len(shown)} largest of {len(rates):,} groups.")


def _print_first_rows(result: "Recommendation") -> None:
    first = result.results.head(MOST_APPLICANTS)
    names = result.applicants.cells.iloc[: len(first), 0]
    lines = [
        (name, f"{row.probability:.4f}", row.recommended, row.reason)
        for name, row in zip(names, first.itertuples(), strict=True)
    ]
    print()
    print_table([str(names.name), *first.columns], lines, left=4)
    if len(first) < len(result.results):
        print(f"These are the first {len(first)} rows. --out FILE writes them all.")
