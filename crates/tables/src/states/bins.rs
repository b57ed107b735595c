//! The bins of a number, and its density within them.
//!
//! A column's distribution is a row of pieces, each uniform, and a bin is a run of pieces. A frequent value has a piece to itself.
//! Some of each bin's probability is spread over all values that lie nearer to it than to another bin, and the outer bins
//! have open tails, so that every value has a density. Draws come from the pieces alone.

use crate::numeric::{choose, moments};
use harmonium_core::Key;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A tail is half of Student's t with so many degrees of freedom, whose density then starts at 2 Γ(8) / (Γ(7.5) √(15π)).
const TAIL_FREEDOM: i32 = 15;
const TAIL_PEAK: f64 = 0.784_706_325_680_156_5;

/// Pieces fit their own rows too closely. So a bin's territory counts as one more row, and so many for the root of the number of
/// its rows that are in no spike.
const SMOOTHING: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub low: f64,
    pub high: f64,
    /// The weight of the training rows in it.
    pub rows: f64,
    /// The one value that it stands for, if it is a spike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
}

impl Piece {
    pub fn middle(&self) -> f64 {
        self.value.unwrap_or(0.5 * (self.low + self.high))
    }

    fn width(&self) -> f64 {
        self.high - self.low
    }
}

/// The bins as a file has them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub bins: Vec<Vec<Piece>>,
    /// The scales of the lower and the upper tail.
    pub tails: [f64; 2],
}

#[derive(Clone, Debug, PartialEq)]
struct Bin {
    pieces: Range<usize>,
    rows: f64,
    /// The values that lie nearer to it than to another, without any tail.
    territory: [f64; 2],
    /// The rows that the territory counts as.
    prior: f64,
    mean: f64,
    sd: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Bins {
    pieces: Vec<Piece>,
    bins: Vec<Bin>,
    tails: [f64; 2],
    rows: f64,
}

impl From<Bins> for Stored {
    fn from(own: Bins) -> Stored {
        Stored { bins: (0..own.count()).map(|bin| own.pieces(bin).to_vec()).collect(), tails: own.tails }
    }
}

impl TryFrom<Stored> for Bins {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Bins, Self::Error> {
        let all = stored.bins.concat();
        let is_sound = !all.is_empty()
            && stored.bins.iter().all(|bin| !bin.is_empty())
            && all.iter().all(|piece| piece.width().is_normal() && piece.low < piece.high && piece.rows > 0.0)
            && all.is_sorted_by(|a, b| a.high <= b.low)
            && stored.tails.iter().all(|&scale| scale > 0.0);
        if is_sound { Ok(Bins::new(stored)) } else { Err("its bins are empty or out of order") }
    }
}

impl Bins {
    pub(super) fn new(Stored { bins, tails }: Stored) -> Bins {
        let pieces = bins.concat();
        let edge = |at: usize| match at {
            0 => pieces[0].low,
            _ => 0.5 * (pieces[at - 1].high + pieces.get(at).map_or(pieces[at - 1].high, |next| next.low)),
        };
        let mut end = 0;
        let bin = |own: &Vec<Piece>| {
            end += own.len();
            let rows = own.iter().map(|piece| piece.rows).sum::<f64>();
            let (mean, between) = moments(own.iter().map(|piece| (piece.middle(), piece.rows)));
            let spread = own.iter().filter(|piece| piece.value.is_none());
            let prior = 1.0 + SMOOTHING * spread.clone().map(|piece| piece.rows).sum::<f64>().sqrt();
            let within = spread.map(|piece| piece.rows * piece.width().powi(2) / 12.0).sum::<f64>() / rows;
            let territory = [edge(end - own.len()), edge(end)];
            Bin { pieces: end - own.len()..end, rows, territory, prior, mean, sd: between.hypot(within.sqrt()) }
        };
        let bins = Vec::from_iter(bins.iter().map(bin));
        Bins { rows: bins.iter().map(|bin| bin.rows).sum(), pieces, bins, tails }
    }

    pub fn count(&self) -> usize {
        self.bins.len()
    }

    /// The same pieces in at most so many bins.
    pub fn coarsened(&self, most: usize) -> Bins {
        Bins::new(Stored { bins: super::binning::merged(self.pieces.clone(), most), tails: self.tails })
    }

    pub fn pieces(&self, bin: usize) -> &[Piece] {
        &self.pieces[self.bins[bin].pieces.clone()]
    }

    /// The frequent values, each with its share of the rows.
    pub fn spikes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.pieces.iter().filter_map(|piece| Some((piece.value?, piece.rows / self.rows)))
    }

    /// Whether every value that is drawn is a frequent one.
    pub fn is_discrete(&self) -> bool {
        self.pieces.iter().all(|piece| piece.value.is_some())
    }

    pub fn share(&self, bin: usize) -> f64 {
        self.bins[bin].rows / self.rows
    }

    /// The mean and the standard deviation of a bin's values.
    pub fn moments(&self, bin: usize) -> (f64, f64) {
        (self.bins[bin].mean, self.bins[bin].sd)
    }

    /// The standard deviation of all the values.
    pub fn spread(&self) -> f64 {
        let between = moments(self.bins.iter().map(|bin| (bin.mean, bin.rows))).1;
        between.hypot(self.bins.iter().map(|bin| bin.rows / self.rows * bin.sd * bin.sd).sum::<f64>().sqrt())
    }

    /// The slope of the best straight line through a function of the bin, for each standard deviation.
    pub fn slope(&self, of_bin: impl Fn(usize) -> f64) -> f64 {
        let mean = moments(self.bins.iter().map(|bin| (bin.mean, bin.rows))).0;
        (0..self.count()).map(|bin| self.share(bin) * (self.bins[bin].mean - mean) * of_bin(bin)).sum::<f64>()
            / self.spread()
    }

    /// The lowest and the highest value that can be drawn, before it is rounded.
    pub fn range(&self) -> [f64; 2] {
        [self.pieces[0].low, self.pieces[self.pieces.len() - 1].high]
    }

    /// The mean of the logarithm of the pieces' density: minus the entropy.
    pub fn sharpness(&self) -> f64 {
        let term = |piece: &Piece| piece.rows / self.rows * (piece.rows / self.rows / piece.width()).ln();
        self.pieces.iter().map(term).sum()
    }

    fn bin_of(&self, value: f64) -> usize {
        self.bins.partition_point(|bin| bin.territory[1] <= value).min(self.count() - 1)
    }

    /// The density at some distance into a tail, as a share of that at its start.
    fn falloff(&self, side: usize, distance: f64) -> f64 {
        (1.0 + (distance / self.tails[side]).powi(2) / f64::from(TAIL_FREEDOM)).powi(-(TAIL_FREEDOM + 1) / 2)
    }

    /// The same for a value. It is 1 within the range of the draws.
    pub fn falloff_at(&self, value: f64) -> f64 {
        let [low, high] = self.range();
        if value < low {
            self.falloff(0, low - value)
        } else if value > high {
            self.falloff(1, value - high)
        } else {
            1.0
        }
    }

    /// A value's bin, and its density there.
    pub fn locate(&self, value: f64) -> (usize, f64) {
        let bin = self.bin_of(value);
        let Bin { rows, territory: [low, high], prior, .. } = self.bins[bin];
        let pieces = self.pieces(bin);
        let piece = pieces.get(pieces.partition_point(|piece| piece.high <= value)).filter(|piece| piece.low <= value);
        // Each tail counts as one more row.
        let tail = |side: usize, distance: f64| TAIL_PEAK / self.tails[side] * self.falloff(side, distance);
        let spread = match value {
            _ if value < low => tail(0, low - value),
            _ if value >= high => tail(1, value - high),
            _ => prior / (high - low),
        };
        let tails = usize::from(bin == 0) + usize::from(bin + 1 == self.count());
        let density = (piece.map_or(0.0, |piece| piece.rows / piece.width()) + spread) / (rows + prior + tails as f64);
        (bin, density.max(1e-200))
    }

    /// The probability of a draw below a value, where the bins have these chances.
    pub fn below(&self, value: f64, chance: impl Fn(usize) -> f64) -> f64 {
        let bin = self.bin_of(value);
        let part = |piece: &Piece| piece.rows * ((value - piece.low) / piece.width()).clamp(0.0, 1.0);
        let within = self.pieces(bin).iter().map(part).sum::<f64>() / self.bins[bin].rows;
        (0..bin).map(&chance).sum::<f64>() + chance(bin) * within
    }

    fn draw_piece(&self, bin: usize, key: Key) -> &Piece {
        let pieces = self.pieces(bin);
        &pieces[choose(pieces.iter().map(|piece| piece.rows), key.uniform())]
    }

    pub fn draw(&self, bin: usize, key: Key) -> f64 {
        self.draw_piece(bin, key).value.unwrap_or_else(|| self.draw_spread(bin, key))
    }

    /// Draws as [`Bins::below`] describes, which spreads a spike over its piece.
    pub fn draw_spread(&self, bin: usize, key: Key) -> f64 {
        let piece = self.draw_piece(bin, key);
        piece.low + piece.width() * key.with(0).uniform()
    }

    /// The value below which a draw lies with some probability, where the bins have these chances.
    pub fn quantile(&self, share: f64, chances: &[f64]) -> f64 {
        let mut left = share;
        for (bin, chance) in self.bins.iter().zip(chances) {
            for piece in &self.pieces[bin.pieces.clone()] {
                let own = chance * piece.rows / bin.rows;
                if left < own {
                    return piece.value.unwrap_or(piece.low + piece.width() * left / own);
                }
                left -= own;
            }
        }
        self.pieces[self.pieces.len() - 1].middle()
    }

    /// The mean density of a bin's draws, given that bin.
    pub fn typical_density(&self, bin: usize) -> f64 {
        self.pieces(bin).iter().map(|piece| (piece.rows / self.bins[bin].rows).powi(2) / piece.width()).sum()
    }
}
