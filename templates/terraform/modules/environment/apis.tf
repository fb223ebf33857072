resource "google_project_service" "this" {
  for_each = toset(concat(var.has_clocks ? ["cloudscheduler.googleapis.com"] : [], [
    "artifactregistry.googleapis.com",
    "bigquery.googleapis.com",
    "cloudresourcemanager.googleapis.com",
    "iam.googleapis.com",
    "logging.googleapis.com",
    "monitoring.googleapis.com",
    "pubsub.googleapis.com",
    "run.googleapis.com",
    "secretmanager.googleapis.com",
    "storage.googleapis.com",
  ]))

  project = var.project.id
  service = each.key

  # Others in the project may use the API too.
  disable_on_destroy = false
}
