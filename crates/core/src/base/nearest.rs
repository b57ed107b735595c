//! Nearest-neighbour search by cosine similarity.

use super::{Result, Run, check_memory, column_means, in_rounds, parallel, require};
use harmonium_kernels::{Matrix, Strided};

/// The number of queries that share one pass over the collection.
const BLOCK: usize = 32;

/// The unit vector from `origin` to each of the rows. A row at the origin gets the zero vector.
fn directions(features: &Matrix, rows: std::ops::Range<usize>, origin: &[f32]) -> Matrix {
    let mut directions =
        Matrix::from_fn(rows.len(), origin.len(), |row, k| features.row(rows.start + row)[k] - origin[k]);
    for row in 0..rows.len() {
        let norm = directions.row(row).iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt().max(1e-30);
        directions.row_mut(row).iter_mut().for_each(|x| *x /= norm as f32);
    }
    directions
}

/// For each query, the `top` rows of the collection with the largest cosine, best first. Ties go to the earlier row.
///
/// Angles are measured about the collection's mean or, with `bits`, about ½, which ranks rows by Hamming distance.
/// Without queries, each row of the collection is a query against the other rows.
pub fn nearest(
    collection: &Matrix,
    queries: Option<&Matrix>,
    top: usize,
    bits: bool,
    run: Run,
) -> Result<Vec<Vec<(usize, f32)>>> {
    require!(top > 0, Options, "--top must be at least 1");
    let own = queries.is_none();
    let queries = queries.unwrap_or(collection);
    let top = top.min(collection.rows());
    check_memory(20.0 * top as f64 * queries.rows() as f64, "the matches", "use a smaller --top or fewer queries")?;
    let origin = if bits { vec![0.5; collection.columns()] } else { column_means(collection) };
    let columns = directions(collection, 0..collection.rows(), &origin).transposed();
    let block = |block: usize| {
        let rows = block * BLOCK..queries.rows().min((block + 1) * BLOCK);
        let mut cosines = Matrix::zeros(rows.len(), collection.rows());
        run.isa.add_product(Strided::rows_of(&directions(queries, rows.clone(), &origin)), &columns, cosines.all_mut());
        let of_query = |(row, query)| best(&cosines.row(row)[..collection.rows()], top, own.then_some(query));
        Vec::from_iter(rows.enumerate().map(of_query))
    };
    let mut found = Vec::new();
    in_rounds(run.observer, "searching", queries.rows().div_ceil(BLOCK), |blocks| {
        found.extend(parallel::map(blocks, block).into_iter().flatten());
    })?;
    Ok(found)
}

fn best(cosines: &[f32], top: usize, skipped: Option<usize>) -> Vec<(usize, f32)> {
    let mut best = Vec::with_capacity(top + 1);
    let mut least = f32::NEG_INFINITY;
    for (row, &cosine) in cosines.iter().enumerate() {
        if cosine > least && Some(row) != skipped {
            best.insert(best.partition_point(|&(_, other)| other >= cosine), (row, cosine));
            best.truncate(top);
            least = best.get(top - 1).map_or(least, |last| last.1);
        }
    }
    best
}
