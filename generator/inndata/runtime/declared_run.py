"""One claim on a declared source's file.

If the file passes, its tables are published. If it is gone or no longer passes, its stored versions are
converted. Either way, its delivery ends up as the declaration and people's rulings say.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from inndata.config.corrections import is_named_as_correction, original_stem, why_both_count
from inndata.config.periods import parse_period
from inndata.config.tables.model import DeclaredTable
from inndata.contract import limits
from inndata.contract.errors import FinalError, InndataError
from inndata.contract.identity import mask
from inndata.contract.names import UPDATE_REQUEST
from inndata.gateway.transaction import Transaction
from inndata.publishing.comparison import why_file_differs
from inndata.publishing.declared_source import DeclaredSource
from inndata.publishing.delivered_file import DeliveredFile
from inndata.publishing.file_plans import plan_publishing, plan_tables
from inndata.publishing.holds import Rival, warning_of_small_loss, why_loss_is_held
from inndata.publishing.intent import Intent
from inndata.publishing.period_length import refuse_another_length
from inndata.publishing.records import StoredTable, TableRecord
from inndata.publishing.regrouping import regroup
from inndata.publishing.results import Result
from inndata.publishing.work_area import WorkArea
from inndata.runtime.attempt import Failure
from inndata.runtime.declared_conversion import converted_arrivals, ending_of_conversion, versions_to_convert
from inndata.runtime.declared_rulings import plan_bringing_back, plan_holding, plan_taking_out
from inndata.runtime.run import Ending, Run
from inndata.state.fault_reports import save_fault_report
from inndata.state.ledger import Ledger
from inndata.state.releases import DamagedBundleError, ReleaseStore
from inndata.storage.parallel import ParallelCalls, in_parallel


@dataclass
class DeclaredRun(Run):
    source: DeclaredSource

    def __post_init__(self) -> None:
        super().__post_init__()
        keys = [self.claim.delivery]
        if self.source.behaviour.delivery:  # until the file is read, the best guess is where it was last
            keys += [
                self.event.delivery,
                *(step.delivery for step in (*self._own_steps(), *self.history.steps)),
            ]
        key = next(filter(None, keys), "")
        self._file = DeliveredFile(self.source, self._transaction.input, self.is_live, key)
        self.claim = self.claim._replace(
            delivery=self._file.delivery.key,
            declaration=self.source.declaration,
            arrived=self._file.upload.arrived or None,
        )
        self._rivals: dict[str, list[Rival]] = {}
        self._has_gone_back = False

    @property
    def has_due_files(self) -> bool:
        """Whether other files of the delivery may have to run now."""
        has_moved = self.event.delivery not in ("", self.claim.delivery)
        compares = any(table.compare for table in self.source.behaviour.tables)
        return self._has_gone_back or has_moved or compares or self._file.has_due_files

    def _read_ahead(self) -> None:
        with ParallelCalls() as pool:
            calls: list[Future[Any]] = [
                pool.submit(super()._read_ahead),
                pool.submit(self._former_histories),
                pool.submit(self._file.read_records),
            ]
            if self.is_live and not self.deployed.bundle.has_script:
                calls.append(pool.submit(self._transaction.fetch_small_input))
            self._table_records = in_parallel(StoredTable.table_record, self.source.tables.values())
        for call in calls:
            call.result()

    def _run(self) -> Ending:
        table_records = self._regroup()
        self.claim = self.claim._replace(delivery=self._file.delivery.key)
        if ruling := self.claim.ruling:
            self._file.upload = self._file.upload._replace(is_accepted=ruling.waives_holds)
            if ruling.withdraws:
                return self._withdraw(self._transaction)
            if not self.is_live and (ending := self._bring_back()):
                return ending
        if not self.is_live or self._would_run_script_unasked():
            return self._convert_stored(None)
        failure = (
            self._read_file()
            or self._move_by_content()
            or self._hold()
            or self._refuse_another_length(table_records)
        )
        if failure and failure.is_held and self._file.own():
            self._transaction = self._new_transaction()  # what the child has written is not published
            other_outputs = self._plan_withdrawal(self._transaction)
            self._go_back(plan_holding(self._file, failure.cause, self._work, other_outputs))
            return failure
        if failure is None:
            is_new_delivery = not self._file.has_arrivals
            ending = self._publish(self._transaction, lambda: self._plan_with_tables(self._transaction))
            if ending and is_new_delivery:
                with suppress(InndataError):  # the file is published, and `status` finds the same
                    self._alert_if_counted_twice()
            return ending if self.is_live else self._convert_stored(None)
        is_last = failure.uses_attempt and self.claim.attempts >= self.source.behaviour.max_attempts
        return self._convert_stored(failure) if failure.is_final or is_last else failure

    def _regroup(self) -> list[TableRecord]:
        """No file is published until the table's other files are grouped by the same `include`."""
        grouped = [
            record
            if record and record.declaration == self.source.declaration
            else regroup(self.source, table)
            for table, record in zip(self.source.tables.values(), self._table_records, strict=True)
        ]
        if grouped != self._table_records:
            self._file.read_records()
        return grouped

    @property
    def _work(self) -> WorkArea:
        return self._transaction.work

    def _go_back(self, intent: Intent) -> Ending:
        self._has_gone_back = True
        return self._publish(self._transaction, lambda: intent, needs_file=False)

    def _withdraw(self, transaction: Transaction) -> Ending:
        steps, other_outputs = list(self._steps_of_this_input()), self._plan_withdrawal(transaction)
        intent = plan_taking_out(self._file, self.claim, steps, self._work, other_outputs)
        if any(intent.turns):
            return self._go_back(intent)
        ending = self._convert_stored(None)  # an earlier upload under its name may be out of date
        return ending if isinstance(ending, Failure) else intent.result

    def _bring_back(self) -> Ending:
        intent = plan_bringing_back(self._file, self.claim, list(self._steps_of_this_input()), self._work)
        return self._go_back(intent) if intent else None

    def _move_by_content(self) -> Failure | None:
        """Under `delivery`, the rows name the delivery. If that has rows to lose, the file is read again."""
        if not self._move_to(self._file.by_content(self._transaction.written_tables, self._file.own())):
            return None
        self._rivals = {}
        if not self._file.rivals():
            return None
        self._transaction = self._new_transaction()
        return self._read_file()

    def _move_to(self, file: DeliveredFile) -> bool:
        """Returns whether that is another delivery."""
        has_moved, self._file = file is not self._file, file
        self.claim = self.claim._replace(delivery=file.delivery.key)
        return has_moved

    def _hold(self) -> Failure | None:
        reason = self._why_held(is_earlier=True) or why_file_differs(
            self._file, self._transaction.written_tables
        )
        return Failure.hold(reason) if reason else self._hold_for_period(self._file.upload.arrived)

    def _why_held(self, is_earlier: bool) -> str:
        """Why to hold this file for its earlier rival, or else its later rival for this file."""
        reasons = (
            why_loss_is_held(table, self._file.upload, rival, *loss)
            for table, rival, loss in self._losses()
            if rival.is_earlier == is_earlier
        )
        return next(filter(None, reasons), "")

    def _warning_of_small_loss(self) -> str:
        warnings = (
            warning_of_small_loss(table, self._file.upload, rival, *loss)
            for table, rival, loss in self._losses()
        )
        return "" if self.source.behaviour.delivery else next(filter(None, warnings), "")

    def _losses(self) -> Iterator[tuple[DeclaredTable, Rival, list[int]]]:
        for table in self.source.behaviour.tables:
            if rivals := self._rivals.get(table.name):
                losses = zip(rivals, self._transaction.lost_rows[table.name], strict=True)
                yield from ((table, rival, loss) for rival, loss in losses if loss)

    def _alert_if_counted_twice(self) -> None:
        """Looks for an earlier file in another delivery that this one, by its name, corrects."""
        source, settings, name = self.source, self.settings, self.event.name
        if source.behaviour.delivery or not is_named_as_correction(name):
            return
        ledger = Ledger(self.store, settings.ledger_bucket, settings.source, settings.source_bucket)
        stem = original_stem(name)
        listing = self.store.list_briefly(settings.source_bucket, max(stem, source.prefix, key=len))
        for other, generation, created in islice(listing, limits.LISTING_PAGE):
            path = other.removeprefix(source.prefix)
            is_alike = (
                original_stem(other) == stem and created <= self._file.upload.arrived and source.takes(path)
            )
            if is_alike and source.new_record(path).delivery.key != self._file.delivery.key:
                last = ledger.history(other).latest().get(generation)
                if last is None or last.state in ("done", "running"):
                    self.log.write("ERROR", f"The file may count twice. {why_both_count(mask(other))}")
                    return

    def _would_run_script_unasked(self) -> bool:
        """An upgrade is no reason to run a script, unless the declaration has changed with it."""
        if not (self.deployed.bundle.has_script and self.event.request.startswith(UPDATE_REQUEST)):
            return False
        known = self._file.known().values()
        if not known or any(each.declaration or not self._file.is_same_upload(each) for each in known):
            return False
        script = next((step.script for step in self.history.steps if step.state == "done"), None)
        releases = ReleaseStore(self.store, self.settings.scripts_bucket, self.settings.source)
        with suppress(DamagedBundleError):  # the bundles of a source's former name are out of reach
            return script is None or releases.fetch(script).declared == self.deployed.bundle.declared
        return False

    def _read_file(self) -> Failure | None:
        """Lets the child make the file's tables."""
        file, generation = self._file, self.claim.generation
        earlier = [step.generation for step in self.history.steps if step.state == "done"]
        earlier += [known.generation for known in file.known().values() if not file.is_same_upload(known)]
        may_be_correction = bool(file.upload.parts) or any(each != generation for each in earlier)
        with ParallelCalls() as pool:
            identified = pool.submit(self._identify_upload)
            if file.has_arrivals:
                identified.result()
                self._rivals = file.rivals()
            failure = self._refuse_unlisted() or self._run_child(
                self._transaction,
                parts=file.upload.parts,
                period=file.delivery.period,
                may_be_correction=may_be_correction,
                rivals={
                    table: list(map(partial(self._for_child, table), each))
                    for table, each in self._rivals.items()
                },
                takes_bad_rows=bool(self.claim.ruling and self.claim.ruling.takes_bad_rows),
            )
        identified.result()
        self._save_faults(self._transaction)
        return failure

    def _for_child(self, table: str, rival: Rival) -> tuple[str, bool, bool]:
        """Gives the URL of a rival's rows, which is empty if they have been deleted, and its two flags."""
        stored = filter(self._transaction.pin_rival, self._file.objects_with_rows(table, rival.arrival))
        return next(map(self._transaction.url_of, stored), ""), rival.is_earlier, rival.has_same_name

    def _identify_upload(self) -> None:
        """Gives the file its checksum, and a copy the time of its original."""
        file, checksum = self._file, self._transaction.input_checksum()
        file.upload = file.upload._replace(checksum=checksum)
        self.claim = self.claim._replace(checksum=checksum)
        # The tables know only the files that have passed, and from Inndata 0.2 only some of those.
        if times := [step.arrived for step in self._originals() if step.arrived]:
            file.upload = file.upload._replace(arrived=min(times))
            self.claim = self.claim._replace(arrived=min(times))

    def _save_faults(self, transaction: Transaction) -> None:
        if transaction.faults:
            report = (self.claim, transaction.work.attempt_id, transaction.faults)
            self.claim = self.claim._replace(faults=save_fault_report(self.store, self.settings, *report))

    def _refuse_another_length(self, table_records: list[TableRecord]) -> Failure | None:
        try:
            if period := parse_period(self._file.delivery.period):
                refuse_another_length(self.source, table_records, period, self._file.upload.source_file)
        except FinalError as error:
            return Failure.from_error(error)
        return None

    def _plan_with_tables(self, transaction: Transaction) -> Intent:
        """A script may write other outputs beside the tables."""
        with ParallelCalls() as pool:
            other_outputs = pool.submit(self._plan, transaction)
            judged = (self._rivals, self._why_held(is_earlier=False))
            tables = plan_publishing(
                self._file, transaction.written_tables, transaction.lineage, transaction.work, *judged
            )
        others = other_outputs.result()
        assert tables.result
        assert others.result
        warning = self._warning_of_small_loss()
        result = others.result._replace(
            outputs=tables.result.outputs + others.result.outputs,
            remark=" ".join(filter(None, (warning, tables.result.remark, others.result.remark))),
            is_warning=bool(warning) or others.result.is_warning,
            arrived=tables.result.arrived,
        )
        return replace(others, turns=[*tables.turns, *others.turns], result=result)

    def _convert_stored(self, failure: Failure | None) -> Ending:
        """Brings the file's last good result up to the declaration. `failure` is why it gave no new one."""
        if self._file.origin and not (failure and failure.is_held):
            self._move_to(self._file.origin)
        file, transaction = self._file, self._new_transaction()
        file.is_live = self.is_live
        seen = file.look()
        if versions := versions_to_convert(file, seen):
            stored = {table: list(map(transaction.url_of, names)) for table, names in versions.items()}
            parts = file.known()[min(stored)].parts
            if crash := self._run_child(transaction, parts=parts, period=file.delivery.period, stored=stored):
                return crash
            self._save_faults(transaction)
        is_own = bool(file.own())
        if not failure and (reason := next((each.held for each in file.own().values()), "")):
            failure = Failure.hold(reason)
        has_failed = failure is not None or self.claim.withdraws
        arrivals = converted_arrivals(file, seen, transaction.unfit_tables, has_failed)
        if self._move_to(file := file.by_content(transaction.written_tables, arrivals)):
            seen, there = file.look(), file.known()
            arrivals = {
                name: each for name, each in arrivals.items() if there.get(name, each).arrived <= each.arrived
            }
        intent = plan_tables(
            file, seen, arrivals, transaction.written_tables, transaction.lineage, transaction.work
        )
        is_converted = any(arrival.is_converted for arrival in arrivals.values())
        assert intent.result
        if is_own:
            self.claim = self.claim._replace(arrived=intent.result.arrived)
        ending = ending_of_conversion(intent.result, failure, is_own, is_converted, transaction)
        if any(intent.turns):
            result = ending if isinstance(ending, Result) else None
            self._publish(transaction, lambda: replace(intent, result=result), needs_file=False)
        return ending
