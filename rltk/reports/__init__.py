"""Figures and tables from run folders. Nothing here imports TensorFlow."""

from rltk.reports.comparison import PlotSettings, compare_runs
from rltk.reports.histograms import save_histograms

__all__ = ["PlotSettings", "compare_runs", "save_histograms"]
