//! The host, on real files and processes.
#![cfg(unix)]

mod against_git;
mod cache;
mod digests;
mod history;
mod holders;
mod ignored;
mod launches;
mod odd_repositories;
mod pages;
mod projects;
mod replacing;
mod repositories;
mod support;
mod watching;
mod work;
