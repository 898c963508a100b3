//! The live page's server, through its router and with no browser.

mod access;
mod moves;
mod screens;
mod site;
