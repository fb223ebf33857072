"""One grammar for each type of value, and the way back to text. The rules of SAS are with its reader."""
