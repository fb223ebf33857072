"""The one way out: the intent, outputs, versions, the current folder and the rule for what is current."""
