//! The routes of each flow.

mod custom;
mod fix;
mod handoff;
mod managed;
mod mirrored;
mod quick_task;
mod robust_task;
mod task_breakdown;
mod todo_list;
