//! The core's error type. Each message gives the cause and a remedy.

/// An error of the core.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Options that are out of range, or that do not go together.
    #[error("{0}")]
    Options(String),
    /// A request that this model or these rows cannot meet.
    #[error("{0}")]
    Unsuitable(String),
    /// A task that a whole family of models cannot do.
    #[error("this {family} model cannot {task}; {remedy}")]
    Unable { family: String, task: &'static str, remedy: &'static str },
    /// A model file, or a set of plain weights, that is damaged or inconsistent.
    #[error("{0}")]
    Damaged(String),
    #[error(
        "training diverged at update {update}: a parameter is no longer a usable number; \
         try a --learning-rate below {learning_rate}"
    )]
    Diverged { update: u64, learning_rate: f64 },
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an error of the given kind, with a formatted message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Checks that an option, if given, lies in its range.
pub(crate) fn check_range<T>(flag: &str, value: Option<T>, range: std::ops::RangeInclusive<T>) -> Result<()>
where
    T: PartialOrd + std::fmt::Debug,
{
    if let Some(value) = value {
        let low = range.start();
        let high = range.end();
        require!(range.contains(&value), Options, "--{flag} is {value:?}, but must be from {low:?} to {high:?}");
    }
    Ok(())
}
