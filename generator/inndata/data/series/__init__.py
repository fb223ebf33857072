"""Reading a declared table back, with all its deliveries as one table."""
