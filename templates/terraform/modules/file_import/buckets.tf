# When an import is removed, Terraform lets go of its buckets and deletes nothing.

resource "google_storage_bucket" "this" {
  # checkov:skip=CKV_GCP_62:Usage logs would copy object names to one more bucket. Use the project's Data Access audit logs.
  # checkov:skip=CKV_GCP_78:The upload bucket is versioned. The other holds only copies on their way to BigQuery.
  for_each = { upload = var.names.bucket, work = var.names.work_bucket }

  project  = var.project.id
  name     = each.value
  location = upper(var.environment.region)

  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = false
  deletion_policy             = "ABANDON"

  versioning {
    enabled = each.key == "upload"
  }

  lifecycle_rule {
    action {
      type = each.key == "upload" ? "AbortIncompleteMultipartUpload" : "Delete"
    }
    condition {
      age = each.key == "upload" ? 7 : 2
      # The work bucket also remembers each file's checksum, for as long as the import lasts.
      matches_suffix = each.key == "upload" ? [] : [".parquet"]
    }
  }
}

resource "google_storage_bucket_iam_member" "groups" {
  for_each = var.environment.members

  bucket = google_storage_bucket.this["upload"].name
  role   = "roles/storage.objectUser"
  member = each.value
}

# It can add files, but not read, list, replace or delete them. No key is made here, so none is in the state.
resource "google_service_account" "uploader" {
  project      = var.environment.project_id
  account_id   = var.names.uploader
  display_name = "Inndata: adds files to ${var.names.files_dataset}"
}

resource "google_storage_bucket_iam_member" "uploader" {
  bucket = google_storage_bucket.this["upload"].name
  role   = "roles/storage.objectCreator"
  member = google_service_account.uploader.member
}
