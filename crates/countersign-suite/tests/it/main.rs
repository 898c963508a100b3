//! The crate through its public interface, with no runner installed.

mod comparing;
mod layout;
mod linters;
mod properties;
mod reading;
mod replay;
mod requests;
mod support;
