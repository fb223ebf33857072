# GitHub documents `queue`, and actionlint 1.7.12 does not know it yet.
paths:
  "**/.github/workflows/*.yml":
    ignore:
      - 'unexpected key "queue" for "concurrency" section'
