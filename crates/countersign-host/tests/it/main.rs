//! The host, on real files and processes.
#![cfg(unix)]

mod cache;
mod digests;
mod holders;
mod launches;
mod pages;
mod projects;
mod repositories;
mod support;
mod work;
