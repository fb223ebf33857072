# Each tick makes the processor look for files that have waited too long. It is a message on the replay
# topic, so it needs no account of its own, and it is retried like any other.

resource "google_cloud_scheduler_job" "clock" {
  count = var.clock == null ? 0 : 1

  project   = var.environment.project_id
  region    = var.clock.region
  name      = var.names.clock
  schedule  = var.clock.schedule
  time_zone = "Etc/UTC"

  pubsub_target {
    topic_name = local.replay_topic
    attributes = var.clock.attributes
  }
}
