"""How a population turns into the next. Models propose genomes and are told their costs."""
