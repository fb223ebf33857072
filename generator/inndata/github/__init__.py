"""Takes a pull request to production in GitHub Actions: events, approvals, locks and comments."""
