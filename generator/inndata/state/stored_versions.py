"""Whether a delivery still has a version in the product bucket. To delete its versions withdraws it."""

from inndata.publishing.deliveries import Delivery, parse_version
from inndata.state.ledger import Step
from inndata.storage.store import Store


class StoredVersions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._listed: dict[tuple[str, str], set[Delivery]] = {}  # by bucket and table

    def has_any_of(self, done: Step) -> bool:
        """Whether any table that the step wrote to still has a version of the step's delivery."""
        return any(self._has_version(output.url, done.delivery) for output in done.outputs)

    def _has_version(self, url: str, delivery_key: str) -> bool:
        bucket, _, name = url.removeprefix("gs://").partition("/")
        table, is_named_by_key, _ = name.rpartition(f"{delivery_key}_v")
        table = table[:-1]
        if not is_named_by_key or (version := parse_version(name, table)) is None:
            return False  # a script has written it beside the tables
        delivery, number = version
        if not delivery.description:
            return delivery in self._deliveries_of(bucket, table)
        # Such a table can have very many deliveries, so it is not listed.
        names = (delivery.version_name(table, earlier) for earlier in range(number, 0, -1))
        return any(self._store.stat(bucket, name) for name in names)

    def _deliveries_of(self, bucket: str, table: str) -> set[Delivery]:
        if (bucket, table) not in self._listed:
            versions = (
                parse_version(name, table) for name, _, _ in self._store.list_briefly(bucket, f"{table}_p")
            )
            self._listed[bucket, table] = {version[0] for version in versions if version}
        return self._listed[bucket, table]
