"""Cloud Storage as a script sees it: a loopback server that speaks its JSON and XML APIs."""
