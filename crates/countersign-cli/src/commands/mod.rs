//! One module for each command, or small group of them.

pub mod check;
pub mod claim;
pub mod decide;
pub mod diff;
pub mod doctor;
pub mod drive;
pub mod editor;
pub mod exam;
pub mod export;
pub mod flow;
pub mod hook;
pub mod init;
pub mod land;
pub mod list;
pub mod mcp;
pub mod moves;
pub mod prune;
pub mod read;
pub mod start;
pub mod submit;
pub mod token;
pub mod ui;
pub mod undo;
pub mod verify;
pub mod work;
