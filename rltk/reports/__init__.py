"""Figures and tables from run folders. Nothing here imports TensorFlow."""

from rltk.reports.comparison import PlotSettings, compare_runs
from rltk.reports.figures import save_figure
from rltk.reports.histograms import save_histograms
from rltk.reports.progress import draw_curve

__all__ = ["PlotSettings", "compare_runs", "draw_curve", "save_figure", "save_histograms"]
