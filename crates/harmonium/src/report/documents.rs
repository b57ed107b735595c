//! Documents and those most like them.

use super::Study;
use crate::{Data, Kind, Result};
use harmonium_core::base::Silent;
use harmonium_report::{Block, Figure, Section};

/// The most documents that are searched, which keeps the pairs to a moment's work.
const MOST_DOCUMENTS: usize = 20_000;

impl Study<'_> {
    pub(super) fn retrieval(&self) -> Result<Option<Section>> {
        let mut chosen = self.examples(MOST_DOCUMENTS).to_vec();
        chosen.retain(|&row| self.rows.length(row) > 0.0);
        if chosen.len() < 2 || self.schema.kind() != Kind::Documents || self.model.fitted.hidden_layers().is_empty() {
            return Ok(None);
        }
        let some = Data(self.data.0.select(&chosen));
        let search = self.model.search(&some, &some, 10, &self.inferring(), &Silent(self.observer))?;
        let labels = some.0.labels();
        let line = |role: String, row: usize| {
            let label = labels.iter().map(|labels| labels[row].join(", "));
            ([role, self.names[chosen[row]].clone()].into_iter().chain(label).collect(), &some.0.rows, row)
        };
        let header = &["cosine", "row", "label"][..2 + usize::from(labels.is_some())];

        let label = format!("Nearest {} with the same label", search.top);
        let precision = search.precision.map(|share| Figure::new(label, format!("{:.1}%", 100.0 * share)));
        let mut blocks = Vec::from_iter(precision.map(|figure| Block::Figures(vec![figure])));
        for (row, query) in search.queries.iter().enumerate().take(3) {
            let matches = query.matches.iter().take(3).map(|found| line(format!("{:.3}", found.score), found.row));
            blocks.push(self.table(header, [line("query".into(), row)].into_iter().chain(matches)));
        }
        let guide =
            "Under each query are the documents with the most similar features, which should share its subject.";
        Ok(Some(Section::new("Retrieval", guide, blocks)))
    }
}
