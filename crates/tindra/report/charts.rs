//! Charts as SVG. Values that are not finite are left out.

use std::ops::Range;

use maud::Html;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::number;
use crate::{Error, Result};

pub type Point = (f64, f64);
type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

const SIZE: (u32, u32) = (400, 280);
const FONT: (&str, u32) = ("sans-serif", 14);
const BAR_HEIGHT: u32 = 19;
/// The characters of a bar's name that are shown.
const NAME_CHARACTERS: usize = 24;
const GREY: RGBColor = RGBColor(170, 177, 187);
/// Okabe and Ito's, which stay apart under colour blindness.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(60, 60, 60),
];

fn is_drawable(value: f64) -> bool {
    value.abs() < 1e300
}

/// The values' range with a margin, which is never too narrow to have marks.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values.filter(|&value| is_drawable(value)).map(|value| (value, value));
    let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let margin = if high - low > 1e-9 * low.abs().max(1e-200) { (high - low) * 0.03 } else { low.abs().max(1.0) * 0.5 };
    low - margin..high + margin
}

fn svg(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend, plotters::coord::Shift>) -> Drawn) -> Result<Html> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    draw(&area)
        .and_then(|()| area.present())
        .map_err(|cause| Error::data(format!("a chart cannot be drawn: {cause}")))?;
    drop(area);
    // The library has escaped all text.
    Ok(Html::from_already_escaped(text))
}

/// Points on two named axes.
pub struct Chart<'a> {
    pub axes: [&'a str; 2],
    /// Each in its own colour.
    pub series: Vec<Vec<Point>>,
    /// A grey line to compare with.
    pub guide: Option<[Point; 2]>,
}

impl<'a> Chart<'a> {
    pub fn new(axes: [&'a str; 2], points: Vec<Point>) -> Self {
        Self { axes, series: vec![points], guide: None }
    }

    fn draw(&self, mark: fn(f64) -> String, add: impl Fn(&mut Plot, Vec<Point>, RGBColor) -> Drawn) -> Result<Html> {
        let all = || self.series.iter().flatten().chain(self.guide.iter().flatten());
        svg(SIZE, |area| {
            let mut builder = ChartBuilder::on(area);
            builder.margin(10).x_label_area_size(38).y_label_area_size(60);
            let mut plot =
                builder.build_cartesian_2d(span(all().map(|point| point.0)), span(all().map(|point| point.1)))?;
            let mark = |&value: &f64| mark(value);
            let mut mesh = plot.configure_mesh();
            mesh.x_labels(6).y_labels(6).x_label_formatter(&mark).y_label_formatter(&mark).label_style(FONT);
            mesh.max_light_lines(0)
                .bold_line_style(GREY.mix(0.25))
                .axis_style(GREY)
                .x_desc(self.axes[0])
                .y_desc(self.axes[1])
                .draw()?;
            plot.draw_series(self.guide.map(|ends| PathElement::new(ends, GREY)))?;
            self.series.iter().zip(COLOURS.iter().cycle()).try_for_each(|(points, &colour)| {
                add(
                    &mut plot,
                    points.iter().copied().filter(|&(x, y)| is_drawable(x) && is_drawable(y)).collect(),
                    colour,
                )
            })
        })
    }

    pub fn lines(&self) -> Result<Html> {
        self.draw(number, |plot, points, colour| {
            plot.draw_series(LineSeries::new(points, colour.stroke_width(2))).map(drop)
        })
    }

    fn dots_marked(&self, mark: fn(f64) -> String) -> Result<Html> {
        let size = if self.series.iter().map(Vec::len).sum::<usize>() > 200 { 2 } else { 3 };
        self.draw(mark, |plot, points, colour| {
            plot.draw_series(points.into_iter().map(|at| Circle::new(at, size, colour.mix(0.6).filled()))).map(drop)
        })
    }

    pub fn dots(&self) -> Result<Html> {
        self.dots_marked(number)
    }

    /// On logarithmic axes, for counts.
    pub fn dots_by_powers(mut self) -> Result<Html> {
        self.series.iter_mut().flatten().for_each(|(x, y)| (*x, *y) = (x.log2(), y.log2()));
        self.dots_marked(|power| number((10.0 * power.exp2()).round() / 10.0))
    }

    /// Each point is the left top corner of a bar.
    pub fn columns(&self, width: f64) -> Result<Html> {
        self.draw(number, |plot, points, colour| {
            plot.draw_series(
                points.into_iter().map(|(x, y)| Rectangle::new([(x, 0.0), (x + 0.92 * width, y)], colour.filled())),
            )
            .map(drop)
        })
    }
}

/// A bar for each name, from the top. With `by_index` each has the colour of the series with its index.
pub fn bars(all: &[(String, f64)], by_index: bool) -> Result<Html> {
    let name = |name: &str| {
        let shown = String::from_iter(name.chars().take(NAME_CHARACTERS));
        if shown.len() < name.len() { shown + "…" } else { shown }
    };
    let longest = all.iter().map(|(full, _)| name(full).chars().count()).max().unwrap_or(0) as u32;
    svg((SIZE.0, 36 + BAR_HEIGHT * all.len() as u32), |area| {
        let mut builder = ChartBuilder::on(area);
        builder.margin(6).margin_right(20).margin_left(12 + 7 * longest).x_label_area_size(22);
        let mut plot = builder
            .build_cartesian_2d(span(all.iter().map(|bar| bar.1).chain([0.0])), -(all.len().max(1) as f64)..0.0)?;
        let mark = |&value: &f64| number(value);
        let mut mesh = plot.configure_mesh();
        mesh.disable_y_mesh().x_labels(5).x_label_formatter(&mark).label_style(FONT);
        mesh.max_light_lines(0).bold_line_style(GREY.mix(0.25)).axis_style(GREY).draw()?;
        use plotters::style::text_anchor::{HPos, Pos, VPos};
        let style = TextStyle::from(FONT).pos(Pos::new(HPos::Right, VPos::Center));
        for (index, (full, value)) in all.iter().enumerate() {
            let (top, colour) =
                (-(index as f64), COLOURS[if by_index { index % COLOURS.len() } else { usize::from(*value < 0.0) }]);
            plot.draw_series(
                is_drawable(*value).then(|| Rectangle::new([(0.0, top - 0.15), (*value, top - 0.85)], colour.filled())),
            )?;
            let (left, middle) = plot.backend_coord(&(plot.x_range().start, top - 0.5));
            area.draw_text(&name(full), &style, (left - 4, middle))?;
        }
        Ok(())
    })
}
