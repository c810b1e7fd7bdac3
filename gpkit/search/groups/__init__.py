"""One form for several groups of rows, with some constants shared and some per group."""
