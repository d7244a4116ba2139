"""A report as one offline HTML page, and as a few lines for the terminal."""

import base64
import io

import jinja2

from mvlib.report.content import Cards, Item, Plot, Report

MAX_HIGHLIGHTS = 12


def render_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mvlib.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"figure": _figure, "image": _image}
    environment.tests |= {
        "cards": lambda section: isinstance(section, Cards),
        "plot": lambda section: isinstance(section, Plot),
        "item": lambda cell: isinstance(cell, Item),
    }
    return environment.get_template("report.html").render(report=report)


def render_summary(report: Report) -> str:
    width = max(map(len, report.facts), default=0)
    lines = [report.title]
    lines += [f"  {name:<{width}}  {_figure(value)}" for name, value in report.facts.items()]
    if report.highlights:
        lines += ["", *(f"  {line}" for line in report.highlights[:MAX_HIGHLIGHTS])]
    if len(report.highlights) > MAX_HIGHLIGHTS:
        lines.append(f"  ... and {len(report.highlights) - MAX_HIGHLIGHTS:,} more")
    lines += [f"\nWarning: {warning}" for warning in report.warnings]
    # Users' text must not reach the terminal as escape sequences.
    return "".join(c if c.isprintable() or c == "\n" else " " for c in "\n".join(lines))


def _figure(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 100 else f"{value:.3g}"


def _image(plot: Plot) -> str:
    """The plot as a data URI; inside an image, nothing in its labels can run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mvlib", "text.parse_math": False}):
        figure = Figure(figsize=(6.4, 3.4), layout="constrained")
        axes = figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label)
        for label, (x, y) in plot.lines.items():
            axes.plot(x, y, marker=".", label=label)
        for axis, scale, is_log in (
            (axes.xaxis, axes.set_xscale, plot.log_x),
            (axes.yaxis, axes.set_yscale, plot.log_y),
        ):
            if is_log:
                scale("log")
                axis.set_major_formatter("{x:,.10g}")
                axis.set_minor_formatter("")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if len(plot.lines) > 1:
            figure.legend(loc="outside right upper", frameon=False, fontsize="small")
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
