//! Who hears of the progress of reading.

use std::fmt;
use std::sync::Arc;

use harmonium_core::base::Observer;

/// An observer that options can hold. It takes no part in comparing them.
#[derive(Clone)]
pub struct Listener(pub Arc<dyn Observer + Send>);

impl Default for Listener {
    fn default() -> Listener {
        Listener(Arc::new(()))
    }
}

impl PartialEq for Listener {
    fn eq(&self, _: &Listener) -> bool {
        true
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Listener")
    }
}
