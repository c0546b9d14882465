"""The report: one set of data, shown as a page or as Markdown."""
