"""Selection, stopping, islands and the run loop. Nothing here knows a genome."""
