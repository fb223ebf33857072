"""What `tables` in a config.yaml says that a source's files hold."""
