"""A team's repo as data: its git history, its folders, its YAML files and the model built from them."""
