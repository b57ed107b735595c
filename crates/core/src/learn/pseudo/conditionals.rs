//! The pseudo-likelihood of all rows, and its gradient (Besag, 1975; Ekeberg and others, 2013).
//!
//! Site j's field for colour b is `h_j(b) + Σ_i Σ_a (x_i(a) − f_i(a)) J_ij(a, b)`. It is centred on the frequencies f, which
//! keeps the couplings from pulling on the fields. The sum is taken once for the commonest colours, so that a row adds a row of
//! weights only where it differs from them.

use super::Shape;
use crate::Cluster;
use crate::base::parallel;
use crate::rows::{Rows, effective_rows};
use harmonium_kernels::{Field, Isa, Key, Lists, Matrix, TILE};
use itertools::izip;
use std::ops::Range;

/// The rows whose fields fit the second-level cache, a tile of columns at a time.
const BLOCK_ROWS: usize = 2048;
const MISSING: u16 = u16::MAX;

struct Block {
    /// Each row's colours. A binary site has 0 or 1.
    states: Vec<u16>,
    weights: Vec<f32>,
    /// For each row, its units that are on and not their site's commonest. For each unit, the same as a list of rows.
    units_of_rows: Lists,
    rows_of_units: Lists,
}

pub struct Conditionals {
    pub shape: Shape,
    /// The rows' total weight, which is scaled to the number of independent rows that they are worth.
    pub weight: f64,
    pub frequencies: Vec<f32>,
    /// Each categorical site's commonest unit.
    commonest: Vec<Option<usize>>,
    /// This rank's share of the rows.
    blocks: Vec<Block>,
    isa: Isa,
}

/// The gradient of the conditionals of one band of neighbouring sites.
#[derive(Default)]
pub struct Slopes {
    /// A row for each unit, and a column for each of the band's.
    couplings: Matrix,
    fields: Vec<f32>,
}

fn tiles_of(matrix: &Matrix) -> Vec<Matrix> {
    let tile = |first: usize| {
        let mut tile = Matrix::zeros(matrix.rows(), TILE);
        (0..matrix.rows()).for_each(|row| tile.row_mut(row).copy_from_slice(&matrix.row(row)[first..][..TILE]));
        tile
    };
    (0..matrix.stride()).step_by(TILE).map(tile).collect()
}

#[inline(always)]
fn add_scaled(to: &mut [f32], factor: f32, from: &[f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

impl Conditionals {
    /// The conditionals of the chosen rows, which have one part. A missing cell is not predicted, and counts as the commonest
    /// colour where it helps to predict the others. Grey levels are drawn as bits, once.
    pub fn new(rows: &Rows, chosen: &[usize], cluster: &Cluster, isa: Isa, key: Key) -> Conditionals {
        let part = &rows.parts[0];
        let shape = Shape { sites: part.columns, colours: part.units.per_column() };
        let states = |row: usize| {
            let key = key.with(row as u64);
            (0..).zip(part.row(row)).map(move |(site, cell)| match cell {
                _ if cell.is_nan() => MISSING,
                _ if cell > 0.0 && cell < 1.0 => u16::from(key.with(site).uniform() < f64::from(cell)),
                _ => cell as u16,
            })
        };
        let unit = |(site, state): (usize, u16)| match shape.colours {
            _ if state == MISSING => None,
            1 => (state == 1).then_some(site),
            colours => Some(site * colours + usize::from(state)),
        };
        let scale = effective_rows(rows) / (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum::<f64>();
        let weight_of = |row: usize| scale * f64::from(rows.weight(row));
        let weight: f64 = chosen.iter().map(|&row| weight_of(row)).sum();
        let mut counts = vec![0.0; shape.units()];
        for &row in chosen {
            states(row).enumerate().filter_map(unit).for_each(|unit| counts[unit] += weight_of(row));
        }
        let most = |site: usize| shape.units_of(site).max_by(|&a, &b| counts[a].total_cmp(&counts[b]));
        let commonest = Vec::from_iter((0..shape.sites).map(|site| most(site).filter(|_| shape.colours > 1)));
        let block = |some: &[usize]| {
            let mut block = Block {
                states: some.iter().flat_map(|&row| states(row)).collect(),
                weights: some.iter().map(|&row| weight_of(row) as f32).collect(),
                units_of_rows: Lists::default(),
                rows_of_units: Lists::default(),
            };
            block.units_of_rows.reset(shape.units());
            block.rows_of_units.reset(some.len());
            let mut columns = vec![Vec::new(); shape.units()];
            for (row, states) in (0..).zip(block.states.chunks(shape.sites)) {
                let units = states.iter().copied().enumerate().filter_map(unit);
                let rare = units.filter(|&unit| commonest[unit / shape.colours] != Some(unit));
                let rare = Vec::from_iter(rare.map(|unit| unit as u32));
                rare.iter().for_each(|&unit| columns[unit as usize].push(row));
                block.units_of_rows.push(&rare, true);
            }
            columns.iter().for_each(|rows| block.rows_of_units.push(rows, false));
            block
        };
        let blocks = parallel::map(chosen[cluster.share(chosen.len())].chunks(BLOCK_ROWS), block);
        let frequencies = counts.iter().map(|count| (count / weight.max(f64::MIN_POSITIVE)) as f32).collect();
        Conditionals { shape, weight, frequencies, commonest, blocks, isa }
    }

    /// The sites in a band, whose units nearly fill one or two tiles.
    fn band_sites(&self) -> usize {
        if self.shape.colours <= 8 { TILE / self.shape.colours } else { (2 * TILE / self.shape.colours).max(1) }
    }

    /// Returns the negative log pseudo-likelihood of this rank's rows, and writes its gradient. The `slopes` are only room to work in.
    pub fn loss(&self, parameters: &[f32], gradient: &mut [f32], slopes: &mut Vec<Slopes>) -> f64 {
        let Shape { sites, colours } = self.shape;
        let width = self.band_sites();
        slopes.resize_with(sites.div_ceil(width), Slopes::default);
        let losses = parallel::map(slopes.iter_mut().enumerate(), |(band, slopes)| {
            let band = band * width..sites.min((band + 1) * width);
            self.isa.vectorise(
                #[inline(always)]
                || self.band_loss(parameters, band, slopes),
            )
        });
        // A coupling takes part in the conditionals of both its sites.
        let slopes_of = |site: usize| (&slopes[site / width], self.shape.units_of(site % width));
        parallel::each(self.shape.segments(gradient).into_iter().enumerate(), |(i, (fields, blocks))| {
            let (own, own_lanes) = slopes_of(i);
            fields.copy_from_slice(&own.fields[own_lanes.clone()]);
            for (j, block) in blocks.chunks_exact_mut(self.shape.block_size()).enumerate() {
                let (other, lanes) = slopes_of(j);
                for (cells, unit) in block.chunks_exact_mut(colours).zip(self.shape.units_of(i)) {
                    cells.copy_from_slice(&other.couplings.row(unit)[lanes.clone()]);
                }
                for (b, unit) in self.shape.units_of(j).enumerate() {
                    let column = block.chunks_exact_mut(colours).map(|cells| &mut cells[b]);
                    column.zip(&own.couplings.row(unit)[own_lanes.clone()]).for_each(|(cell, slope)| *cell += slope);
                }
            }
        });
        losses.iter().sum()
    }

    /// Writes what each unit adds to the fields of a band, if it is on in place of its site's commonest. Returns the fields of
    /// a row that has none of those on.
    #[inline(always)]
    fn write_weights(&self, parameters: &[f32], band: &Range<usize>, weights: &mut Matrix) -> Vec<f32> {
        let shape = self.shape;
        let mut offsets = Vec::from_iter(band.clone().flat_map(|site| &parameters[shape.fields(site)]).copied());
        offsets.resize(weights.stride(), 0.0);
        let mut common = vec![0.0; weights.stride()];
        for i in 0..shape.sites {
            shape.units_of(i).for_each(|unit| weights.row_mut(unit).fill(0.0));
            let stride = weights.stride();
            let rows = &mut weights.all_mut()[i * shape.colours * stride..];
            for j in band.clone().filter(|&j| j != i) {
                let lane = (j - band.start) * shape.colours;
                shape.for_each_coupling(parameters, [i, j], |a, b, coupling| rows[a * stride + lane + b] = coupling);
            }
            self.commonest[i].into_iter().for_each(|unit| common.copy_from_slice(weights.row(unit)));
            for unit in shape.units_of(i) {
                add_scaled(weights.row_mut(unit), -1.0, &common);
                add_scaled(&mut offsets, -self.frequencies[unit], weights.row(unit));
            }
        }
        offsets
    }

    #[inline(always)]
    fn band_loss(&self, parameters: &[f32], band: Range<usize>, slopes: &mut Slopes) -> f64 {
        let Conditionals { shape, isa, .. } = *self;
        if slopes.couplings.rows() == 0 {
            slopes.couplings = Matrix::zeros(shape.units(), band.len() * shape.colours);
        }
        let offsets = self.write_weights(parameters, &band, &mut slopes.couplings);
        let weights = tiles_of(&slopes.couplings);
        let mut sums = vec![Matrix::zeros(shape.units(), TILE); weights.len()];
        let mut totals = vec![0.0; offsets.len()];
        let mut values = offsets.clone();
        let mut loss = 0.0;
        for block in &self.blocks {
            let mut tiles = vec![Matrix::zeros(block.weights.len(), TILE); weights.len()];
            izip!(&weights, &mut tiles).for_each(|(weights, fields)| {
                isa.add_float_rows(weights, &block.units_of_rows, fields.all_mut());
            });
            for (row, (states, &weight)) in block.states.chunks(shape.sites).zip(&block.weights).enumerate() {
                izip!(values.chunks_exact_mut(TILE), &tiles).for_each(|(to, tile)| to.copy_from_slice(tile.row(row)));
                add_scaled(&mut values, 1.0, &offsets);
                loss += f64::from(weight) * self.residuals(&mut values, &states[band.clone()], weight);
                izip!(values.chunks_exact(TILE), &mut tiles)
                    .for_each(|(from, tile)| tile.row_mut(row).copy_from_slice(from));
                izip!(&mut totals, &values).for_each(|(total, &value)| *total += f64::from(value));
            }
            izip!(&tiles, &mut sums).for_each(|(residuals, sums)| {
                isa.add_float_rows(residuals, &block.rows_of_units, sums.all_mut());
            });
        }
        slopes.fields = totals.iter().map(|&total| total as f32).collect();
        for site in 0..shape.sites {
            values.fill(0.0);
            for unit in shape.units_of(site) {
                let row = slopes.couplings.row_mut(unit);
                izip!(row.chunks_exact_mut(TILE), &sums).for_each(|(to, tile)| to.copy_from_slice(tile.row(unit)));
                add_scaled(row, -self.frequencies[unit], &slopes.fields);
                add_scaled(&mut values, 1.0, row);
            }
            // Over a categorical site's colours, the centred states add up to zero.
            self.commonest[site].into_iter().for_each(|unit| add_scaled(slopes.couplings.row_mut(unit), -1.0, &values));
        }
        loss
    }

    /// Turns one row's fields in a band into `weight (p − x)`, and returns `−Σ ln p(x)`.
    #[inline(always)]
    fn residuals(&self, values: &mut [f32], states: &[u16], weight: f32) -> f64 {
        let Conditionals { shape: Shape { colours, .. }, isa, .. } = *self;
        values[states.len() * colours..].fill(0.0);
        if colours == 1 {
            // A site's loss is the softplus of its field, signed against its state.
            let mut signs = [0.0; TILE];
            for (value, sign, &state) in izip!(&mut *values, &mut signs, states) {
                *sign = if state == MISSING { 0.0 } else { 1.0 - 2.0 * f32::from(state) };
                *value = if state == MISSING { -100.0 } else { *value * *sign };
            }
            let mut chances = [0.0; TILE];
            let field = Field { bias: &[0.0; TILE], beta: 1.0, input: values, units: states.len() };
            let loss = isa.sum_softplus(field);
            isa.sigmoid(field, &mut chances);
            izip!(values, signs, chances).for_each(|(value, sign, chance)| *value = weight * sign * chance);
            return loss;
        }
        for (fields, &state) in values.chunks_exact_mut(colours).zip(states) {
            let own = fields.get(usize::from(state)).copied().unwrap_or(0.0);
            fields.iter_mut().for_each(|field| *field -= own);
        }
        isa.exp(values);
        let mut product = 1.0;
        for (odds, &state) in values.chunks_exact_mut(colours).zip(states) {
            let sum: f32 = odds.iter().sum();
            let factor = if state == MISSING { 0.0 } else { weight / sum };
            odds.iter_mut().for_each(|odds| *odds *= factor);
            if let Some(own) = odds.get_mut(usize::from(state)) {
                *own -= weight;
                product *= f64::from(sum);
            }
        }
        product.ln()
    }
}
