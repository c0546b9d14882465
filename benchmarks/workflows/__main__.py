from benchmarks.harness import Table, scratch
from benchmarks.workflows import best_of, evolving

with scratch() as folder:
    table = Table()
    best_of.measure(folder, table)
    evolving.measure(folder, table)
    table.finish()
