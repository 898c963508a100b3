//! Prompts, workspace pages, reports and plan import for Countersign.
