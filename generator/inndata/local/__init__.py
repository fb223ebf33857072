"""The whole pipeline on one machine, with folders as buckets and a driver in place of Pub/Sub."""
