"""The language of config.yaml: tables, reading options, patterns, periods and expectations."""
