"""Reading a file as the tables that are declared for it. `tables.py` has the calls for other modules."""
