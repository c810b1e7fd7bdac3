"""Turn the archive of a search into a front over the whole table."""
