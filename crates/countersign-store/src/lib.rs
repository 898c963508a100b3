//! The store trait of Countersign, with its memory and filesystem backends.
