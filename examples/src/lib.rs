//! What the examples share with each other and with the tests.

pub mod console;
pub mod generated;
pub mod job_controller;
pub mod sample;
pub mod target;
mod widget_conversions;
pub mod widgets;
