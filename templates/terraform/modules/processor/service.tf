locals {
  job_variables = { for job in google_cloud_run_v2_job.this : "INNDATA_JOB" => "projects/${job.project}/locations/${job.location}/jobs/${job.name}" }
}

resource "google_cloud_run_v2_service" "this" {
  project  = var.environment.project_id
  location = var.environment.region
  name     = var.names.service
  ingress  = "INGRESS_TRAFFIC_INTERNAL_ONLY"

  # It holds no data, and removing a source must be able to remove it.
  deletion_protection = false

  # The lower of this and the revision's limit holds, and Google gives it a default of its own.
  scaling {
    max_instance_count = var.service_size.max_instances
  }

  template {
    service_account                  = google_service_account.this.email
    execution_environment            = "EXECUTION_ENVIRONMENT_GEN2"
    max_instance_request_concurrency = var.service_size.pushes_at_once
    timeout                          = "${var.delivery.deadline_seconds}s"

    scaling {
      min_instance_count = 0
      max_instance_count = var.service_size.max_instances
    }

    containers {
      image = var.image
      args  = ["serve"]

      resources {
        limits            = { cpu = var.service_size.cpu, memory = var.service_size.memory }
        cpu_idle          = true
        startup_cpu_boost = true
      }

      dynamic "env" {
        for_each = merge(var.variables, local.job_variables, { INNDATA_REPLAY_TOPIC = local.replay_topic })
        content {
          name  = env.key
          value = env.value
        }
      }
    }
  }

  # A deploy rolls out images by digest, and an apply must not undo that.
  lifecycle {
    ignore_changes = [template[0].containers[0].image, client, client_version]
  }
}

resource "google_cloud_run_v2_service_iam_member" "push" {
  project  = var.environment.project_id
  location = var.environment.region
  name     = google_cloud_run_v2_service.this.name
  role     = "roles/run.invoker"
  member   = "serviceAccount:${var.environment.push_account}"
}
