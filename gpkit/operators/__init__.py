"""One record per operator, and the vector arithmetic that the records are traced into."""
