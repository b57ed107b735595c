//! Part of harmonium.
