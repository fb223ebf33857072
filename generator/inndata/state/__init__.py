"""What the processor and the tool both store or read: the ledger, releases, events, status and logs."""
