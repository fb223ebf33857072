# A push ends after ten minutes and cannot be extended, so the service hands longer work to a job.

resource "google_cloud_run_v2_job" "this" {
  count = var.job_timeout_seconds == null ? 0 : 1

  project             = var.environment.project_id
  location            = var.environment.region
  name                = var.names.job
  deletion_protection = false

  template {
    template {
      service_account = google_service_account.this.email
      timeout         = "${var.job_timeout_seconds}s"

      # Each retry is one more attempt at the file. The ledger counts them, and ends them sooner.
      max_retries = 10

      containers {
        image = var.image
        args  = ["job"]

        resources {
          limits = { cpu = var.job_size.cpu, memory = var.job_size.memory }
        }

        dynamic "env" {
          for_each = var.variables
          content {
            name  = env.key
            value = env.value
          }
        }
      }
    }
  }

  lifecycle {
    ignore_changes = [template[0].template[0].containers[0].image, client, client_version]
  }
}

# The service names the file in an override, which roles/run.invoker does not allow.
resource "google_cloud_run_v2_job_iam_member" "hand_off" {
  count = length(google_cloud_run_v2_job.this)

  project  = var.environment.project_id
  location = var.environment.region
  name     = google_cloud_run_v2_job.this[0].name
  role     = "roles/run.jobsExecutorWithOverrides"
  member   = google_service_account.this.member
}

# It counts the executions that are running, to keep them within max_instances.
resource "google_cloud_run_v2_job_iam_member" "count_executions" {
  count = length(google_cloud_run_v2_job.this)

  project  = var.environment.project_id
  location = var.environment.region
  name     = google_cloud_run_v2_job.this[0].name
  role     = "roles/run.viewer"
  member   = google_service_account.this.member
}
