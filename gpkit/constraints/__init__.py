"""What a user states about the formula: constraints, units, templates, guesses, operators."""
