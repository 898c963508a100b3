//! The formats that results arrive in. A reader's error completes "the report of the runner …".

pub mod go_json;
pub mod junit;
pub mod libtest;
pub mod lines;
