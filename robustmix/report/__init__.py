"""The report: one page, its figures and its CSV files, drawn from stored results alone."""

from robustmix.report.page import write_report

__all__ = ["write_report"]
