"""Print the Markdown tables of the GA benchmarks."""


def row(*cells):
    print(
        "|", " | ".join(f"{c:.4g}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
