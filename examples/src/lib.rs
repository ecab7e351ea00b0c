//! What the examples share with each other and with the tests.

pub mod generated;
mod widget_conversions;
pub mod widgets;
