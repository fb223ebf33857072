locals {
  # The request log is left out: a failed delivery is retried, and the alerts below cover it.
  error_logs = join(" AND ", [
    "((resource.type=\"cloud_run_revision\" AND resource.labels.service_name=~\"${var.patterns.service}\") OR (resource.type=\"cloud_run_job\" AND resource.labels.job_name=~\"${var.patterns.job}\"))",
    "severity>=ERROR",
    "NOT log_id(\"run.googleapis.com/requests\")",
  ])

  source_subscriptions = "resource.type=\"pubsub_subscription\" AND resource.labels.subscription_id=monitoring.regex.full_match(\"${var.patterns.subscription}\")"

  thresholds = {
    dead_letters = {
      title  = "files could not be delivered"
      filter = "metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\" AND resource.type=\"pubsub_subscription\" AND resource.labels.subscription_id=\"${google_pubsub_subscription.dead_letters.name}\""
      above  = 0
      remedy = "A processor did not answer for many hours. The files are still in the bucket. Run them with `generate trigger --missing`, then purge the subscription ${var.names.dead_letters}."
    }
    backlog = {
      title  = "files have waited for over an hour"
      filter = "metric.type=\"pubsub.googleapis.com/subscription/oldest_unacked_message_age\" AND ${local.source_subscriptions}"
      above  = 3600
      remedy = "A processor is down, or cannot keep up. See `generate status` and `generate logs`, and consider raising max_instances."
    }
  }

  channels = [for channel in google_monitoring_notification_channel.email : channel.id]
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  project      = var.project.id
  type         = "email"
  display_name = "Inndata: ${each.key}"
  labels       = { email_address = each.key }

  # Lets an address be removed while a policy still names it.
  force_delete = true

  depends_on = [google_project_service.this]
}

resource "google_monitoring_alert_policy" "errors" {
  project               = var.project.id
  display_name          = "Inndata ${var.name}: a processor logged an error"
  combiner              = "OR"
  severity              = "ERROR"
  notification_channels = local.channels

  conditions {
    display_name = "An error in a processor's log"

    condition_matched_log {
      filter = local.error_logs

      # One incident for each source, so that a noisy one does not hide another.
      label_extractors = { source = "EXTRACT(jsonPayload.source)" }
    }
  }

  alert_strategy {
    auto_close = "86400s"

    # Google sends at most 20 of these a day.
    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "`generate status` lists the files that have failed or still wait, and `generate logs` shows why. After a fix, run them again with `generate trigger --failed`."
  }

  depends_on = [google_project_service.this]
}

resource "google_monitoring_alert_policy" "delivery" {
  for_each = local.thresholds

  project               = var.project.id
  display_name          = "Inndata ${var.name}: ${each.value.title}"
  combiner              = "OR"
  severity              = "WARNING"
  notification_channels = local.channels

  conditions {
    display_name = each.value.title

    condition_threshold {
      filter          = each.value.filter
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.above
      duration        = "300s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = each.value.remedy
  }
}
