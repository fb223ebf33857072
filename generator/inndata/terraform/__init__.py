"""Renders an environment as a Terraform root, runs Terraform on it, and reads its plan.

The resources themselves are in templates/terraform/modules/.
"""
