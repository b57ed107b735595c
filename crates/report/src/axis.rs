//! From values to places along a line, with round ticks.

pub(crate) struct Axis {
    low: f64,
    high: f64,
    log: bool,
    /// The positions of `low` and `high` in the drawing.
    pub ends: [f64; 2],
}

impl Axis {
    /// An axis that holds the finite ones among the values, with a little room at each end.
    pub fn over(values: impl Iterator<Item = f64>, log: bool, ends: [f64; 2]) -> Axis {
        let values = values.map(|value| if log { value.log10() } else { value }).filter(|value| value.is_finite());
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let room = if high - low > 1e-9 * high.abs() { 0.04 * (high - low) } else { 0.5f64.max(0.01 * high.abs()) };
        Axis { low: low - room, high: high + room, log, ends }
    }

    pub fn place(&self, value: f64) -> f64 {
        let share = (if self.log { value.log10() } else { value } - self.low) / (self.high - self.low);
        self.ends[0] + share * (self.ends[1] - self.ends[0])
    }

    /// The places and labels of at most about `most` ticks.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let step = round_step((self.high - self.low) / most as f64);
        let step = if self.log { step.max(1.0) } else { step };
        let tick = |multiple: i64| {
            let value = multiple as f64 * step;
            let value = if self.log { 10f64.powf(value) } else { value };
            let last_digit = if self.log { value } else { step }.log10().floor();
            let label = match last_digit {
                _ if multiple == 0 && !self.log => "0".into(),
                -5.0..5.0 => format!("{value:.0$}", -last_digit.min(0.0) as usize),
                _ => format!("{value:.0$e}", (value.abs().log10().floor() - last_digit).max(0.0) as usize),
            };
            (self.place(value), label.replace('-', "−"))
        };
        ((self.low / step).ceil() as i64..=(self.high / step).floor() as i64).map(tick).collect()
    }
}

/// The least of 1, 2 or 5 times a power of ten that is no less than `least`.
pub(crate) fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], log: bool) -> Vec<String> {
        Axis::over(values.iter().copied(), log, [0.0, 100.0]).ticks(6).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_distinct_at_any_scale() {
        assert_eq!(labels(&[-86.4, -84.9], false), ["−86.0", "−85.5", "−85.0"]);
        assert_eq!(labels(&[5.0, 20_000.0], true), ["10", "100", "1000", "10000"]);
        assert_eq!(labels(&[0.0, 4e9], false), ["0", "1e9", "2e9", "3e9", "4e9"]);
    }

    #[test]
    fn one_value_or_none_still_gives_an_axis() {
        for values in [&[3.0][..], &[0.0], &[f64::NAN], &[]] {
            assert!(labels(values, false).len() > 1, "{values:?}");
        }
    }
}
