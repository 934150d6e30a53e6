//! Lays out a chart of lines over time, for a template to draw as SVG.

use std::time::Duration;

use irfuzz_engine::countdown::whole_seconds;
use serde::Serialize;

/// The size of the area that the lines are drawn in.
const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 220.0;
const MOST_POINTS: usize = 300;
/// In seconds.
const TIME_STEPS: [f64; 14] = [1., 2., 5., 15., 30., 60., 120., 300., 900., 1800., 3600., 7200., 21_600., 86_400.];

pub struct Series<'a> {
    pub name: &'a str,
    /// Seconds, and a value.
    pub points: Vec<[f64; 2]>,
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    /// A name, and the `points` of a polyline.
    lines: Vec<(String, String)>,
    /// A position and a label.
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
}

impl Chart {
    pub fn new(title: &str, unit: &str, series: &[Series]) -> Self {
        let most = |axis: usize| {
            series
                .iter()
                .flat_map(|it| &it.points)
                .map(|point| point[axis])
                .filter(|it| it.is_finite())
                .fold(1.0, f64::max)
        };
        let x_step = step(most(0), TIME_STEPS.into_iter());
        let y_step = step(most(1), [0.25, 0.5].into_iter());
        let right = most(0);
        let top = (most(1) / y_step).ceil() * y_step;
        let x = |time: f64| WIDTH * time / right;
        let y = |value: f64| HEIGHT * (1.0 - value / top);
        let line = |Series { name, points }: &Series| {
            let thinned = points.iter().step_by(points.len() / MOST_POINTS + 1).chain(points.last());
            let points =
                [[0.0, 0.0]].iter().chain(thinned).map(|&[time, value]| format!("{:.1},{:.1} ", x(time), y(value)));
            (name.to_string(), points.collect())
        };
        let ticks = |step: f64, end: f64| (0..=(end / step) as u32).map(move |number| f64::from(number) * step);
        let time_label = |time| whole_seconds(Duration::try_from_secs_f64(time).unwrap_or_default());
        Self {
            title: title.into(),
            lines: series.iter().map(line).collect(),
            x_ticks: ticks(x_step, right).map(|time| (x(time), time_label(time))).collect(),
            y_ticks: ticks(y_step, top).map(|value| (y(value), format!("{value}{unit}"))).collect(),
        }
    }
}

/// The first step that makes at most six. After the `first` ones come 1, 2, 5, 10 and so on times the last of them.
fn step(range: f64, first: impl Iterator<Item = f64> + Clone) -> f64 {
    let base = first.clone().last().map_or(1.0, f64::ceil);
    let round = (0..).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * base * 10f64.powi(power)));
    first.chain(round).find(|step| range / step <= 6.0).expect("the steps grow without end")
}
