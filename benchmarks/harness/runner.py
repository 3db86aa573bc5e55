"""Run one case, show its tables, and record them if the run was complete."""

from dataclasses import dataclass, field

from benchmarks.harness import pages, records
from benchmarks.harness.measure import Skip
from benchmarks.harness.tables import as_tables, lay_out


@dataclass(frozen=True)
class Options:
    """What a case's ``report`` is given."""

    device: str
    only: list[str] | None
    tutorial: bool
    recorded: set[str]  # set-ups in the record that this run replaces
    will_record: bool = False
    search: bool = False  # whether to find goals and the peers' epochs anew
    left_out: list[str] = field(default_factory=list)  # peers that could not run


def run(case, *, device="cpu", only=None, tutorial=False, record=True, search=False):
    print(f"\n### {case.title}\n", flush=True)
    objection = _objection(case.name, device, only) if record else "--no-record"
    recorded = set() if objection else records.set_ups(case.name)
    options = Options(device, only, tutorial, recorded, not objection, search)
    try:
        tables = as_tables(case.report(options))
    except Skip as reason:
        print(f"Skipped: {reason}")
        return
    print(lay_out(tables) or "Skipped: --only leaves nothing to run.", flush=True)
    if options.left_out:
        objection = f"it lacks {'; '.join(options.left_out)}"
    if objection:
        print(f"\nNot recorded: {objection}.", flush=True)
        return
    records.write(case.name, tables, records.environment(device))
    pages.update()
    print(f"\nRecorded in benchmarks/results/{case.name}.json.", flush=True)


def _objection(name, device, only):
    # Rows of two runs are never mixed, since a speed-up holds only within one run.
    if only:
        return "--only runs a part of the case"
    if (old := records.read(name)) and old["device"] != device:
        return f"the record is of device {old['device']}; delete it to replace it"
    return None
