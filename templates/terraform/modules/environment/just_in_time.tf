# Nobody holds standing access to restricted source data. A data-admin asks Privileged Access
# Manager for it and gives a reason; the grant is logged, and it ends by itself.

locals {
  just_in_time = var.restricted && length(local.data_admins) > 0

  # `gcloud storage cp` also reads what it uploads, and deletes the parts of a large file.
  entitlements = local.just_in_time ? {
    (var.names.read_entitlement)   = "roles/storage.objectViewer"
    (var.names.upload_entitlement) = "roles/storage.objectUser"
  } : {}

  source_bucket_resource = "projects/_/buckets/${var.buckets.source}"
}

resource "google_project_service" "just_in_time" {
  # Google may count a call against the caller's project.
  for_each = toset(local.just_in_time ? [var.project.id, var.source_project.id] : [])

  project            = each.key
  service            = "privilegedaccessmanager.googleapis.com"
  disable_on_destroy = false
}

resource "google_project_iam_member" "just_in_time_agent" {
  count = local.just_in_time && var.organization_id != null ? 1 : 0

  project = var.source_project.id
  role    = "roles/privilegedaccessmanager.projectServiceAgent"
  member  = "serviceAccount:service-org-${var.organization_id}@gcp-sa-pam.iam.gserviceaccount.com"

  depends_on = [google_project_service.just_in_time]
}

resource "google_privileged_access_manager_entitlement" "source_data" {
  for_each = local.entitlements

  parent               = "projects/${var.source_project.id}"
  location             = "global"
  entitlement_id       = each.key
  max_request_duration = "${var.just_in_time_seconds}s"

  eligible_users {
    principals = values(local.data_admins)
  }

  privileged_access {
    gcp_iam_access {
      resource_type = "cloudresourcemanager.googleapis.com/Project"
      resource      = "//cloudresourcemanager.googleapis.com/projects/${var.source_project.id}"

      role_bindings {
        role                 = each.value
        condition_expression = "resource.name == \"${local.source_bucket_resource}\" || resource.name.startsWith(\"${local.source_bucket_resource}/\")"
      }
    }
  }

  requester_justification_config {
    unstructured {}
  }

  additional_notification_targets {
    admin_email_recipients = var.alert_emails
  }

  depends_on = [google_project_service.just_in_time, google_project_iam_member.just_in_time_agent]
}
