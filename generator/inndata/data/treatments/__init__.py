"""What is done to a column's values after they are read: labels, standard forms, codes and pseudonyms."""
