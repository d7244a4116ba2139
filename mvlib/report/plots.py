"""Line plots as images."""

import base64
import io

import numpy as np

from mvlib.report.content import Plot

MAX_POINTS_PER_LINE = 400
# Legible on the light page and on the dark one, so that one image serves both.
INK = "#78828f"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mvlib",
    "text.parse_math": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.2,
    "savefig.transparent": True,
} | dict.fromkeys(
    ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"],
    INK,
)


def plot_image(plot: Plot) -> str:
    """The plot as a data URI; inside an image, nothing in its labels can run."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, MaxNLocator

    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6, 3.6), layout="constrained")
        axes = figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label)
        for label, (x, y) in plot.lines.items():
            shown = _thinned(len(x), plot.log_x)
            marker = "." if len(shown) <= 50 else ""
            axes.plot(np.take(x, shown), np.take(y, shown), marker=marker, label=label)
        if all(value == round(value) for x, _ in plot.lines.values() for value in x):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        for axis, scale, is_log in (
            (axes.xaxis, axes.set_xscale, plot.log_x),
            (axes.yaxis, axes.set_yscale, plot.log_y),
        ):
            if is_log:
                scale("log")
                low, high = axis.get_view_interval()
                if high < 100 * low:  # powers of ten alone would leave it nearly bare
                    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:,.10g}")
                axis.set_minor_formatter("")
        if len(plot.lines) > 1:
            figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _thinned(n_points: int, is_log: bool) -> np.ndarray:
    if n_points <= MAX_POINTS_PER_LINE:
        return np.arange(n_points)
    spaced = (np.geomspace if is_log else np.linspace)(1, n_points, MAX_POINTS_PER_LINE)
    return np.unique(spaced.round().astype(int)) - 1
